# shellcheck shell=bash
# Defines install_peers, which installs the programs that the end-to-end tests run and puts them on
# PATH. Source it from the project's root.

peers=$PWD/target/peers

# Installs the Debian packages whose program of the same name, or the one after a colon, is missing.
# Debian serves one version of each per release, so the release is the pin.
install_debian() {
    local missing=() entry sudo=()
    for entry in "$@"; do
        command -v "${entry#*:}" >/dev/null || missing+=("${entry%:*}")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if ! command -v apt-get >/dev/null; then
        echo "Install these with your package manager, then run this again: ${missing[*]}" >&2
        return 1
    fi
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Both versions of OpenCode offer `opencode`, so start each by its path under node_modules:
# opencode-ai/bin/opencode.exe is version 1, and @opencode/cli/bin/opencode.exe is version 2.
install_npm() {
    mkdir -p "$peers"
    if ! cmp -s tests/peers/package-lock.json "$peers/installed.json"; then
        cp tests/peers/package.json tests/peers/package-lock.json "$peers"
        (cd "$peers" && npm ci --no-audit --no-fund)
        cp tests/peers/package-lock.json "$peers/installed.json"
    fi
    export PATH=$peers/node_modules/.bin:$PATH
}

# pi needs Node 22. It stays off PATH, so that the other peers run on the system's Node.
install_node22() {
    local version=22.22.3 prefix=$peers/node22
    [ "$("$prefix/bin/node" --version 2>/dev/null)" != "v$version" ] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "Install micromamba, which fetches Node $version for pi, then run this again." >&2
        return 1
    fi
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "nodejs=$version"
}

# The Python tools and the Python linters, in one environment.
install_python() {
    local venv=$peers/venv
    if ! cmp -s tests/peers/requirements.txt "$venv/installed.txt"; then
        python3 -c 'import ensurepip' 2>/dev/null || install_debian python3-venv
        python3 -m venv "$venv"
        "$venv/bin/pip" install --quiet "$(grep '^uv==' tests/peers/requirements.txt)"
        "$venv/bin/uv" pip install --quiet --compile-bytecode --python "$venv" -r tests/peers/requirements.txt
        # Only its models of the trajectory format are used, and they run on an older Python too.
        "$venv/bin/uv" pip install --quiet --python "$venv" --python-version 3.12 --no-deps --target "$venv/harbor" harbor==0.26.0
        cp tests/peers/requirements.txt "$venv/installed.txt"
    fi
    export PYTHON_BIN=$venv/bin/python
}

# The Python readers. They need a newer MCP library than browser-use allows.
install_readers() {
    local venv=$peers/readers uv=$peers/venv/bin/uv
    if ! cmp -s tests/peers/readers.txt "$venv/installed.txt"; then
        "$uv" venv --quiet --clear --python "$PYTHON_BIN" "$venv"
        "$uv" pip install --quiet --compile-bytecode --python "$venv" -r tests/peers/readers.txt
        cp tests/peers/readers.txt "$venv/installed.txt"
    fi
    export LIGHTPANDA_BIN=$venv/bin/lightpanda MARKITDOWN_BIN=$venv/bin/markitdown MCP_FETCH_BIN=$venv/bin/mcp-server-fetch
}

# The reader's ranker, which a test then serves from loopback. Our binary checks the files' hashes.
install_model() {
    local file hub=${HF_ENDPOINT:-https://huggingface.co}
    mkdir -p "$peers/model"
    for file in vocab.txt model.safetensors; do
        [ ! -f "$peers/model/$file" ] || continue
        curl -sSfL --retry 3 -o "$peers/model/part" "$hub/sentence-transformers/all-MiniLM-L6-v2/resolve/main/$file"
        mv "$peers/model/part" "$peers/model/$file"
    done
}

install_peers() {
    # An override would put the user's own agent in place of the pinned one.
    unset CLAUDE_BIN CODEX_BIN
    install_debian curl git lynx w3m links chromium chromium-driver:chromedriver iproute2:ip procps:ps bubblewrap:bwrap socat nodejs:node npm python3
    install_npm
    install_node22
    install_python
    install_readers
    install_model
}
