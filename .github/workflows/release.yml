# Builds a wheel for each platform with maturin, tries each where it was built, and makes the npm package
# from them. A tag that starts with `v` also publishes them. actionlint checks this file, but it has never run.
#
# To publish:
# 1. On PyPI and npm, register `release.yml` and its environment `release` as the trusted publisher of
#    `agent-bench-mcp`. Both hold an `agentbench`, and so refuse the name `agent-bench`; the binary keeps it.
#    npm allows a trusted publisher only for a package that exists, so first publish an earlier version by hand.
# 2. Set the version in Cargo.toml and in packaging/claude-plugin/.claude-plugin/plugin.json, and say in
#    CHANGELOG.md what users will notice.
# 3. Start this workflow by hand, which builds and tries the packages but publishes nothing.
# 4. Push a tag of that version, such as `v0.2.0`.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    runs-on: ${{ matrix.runner }}
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-latest, target: aarch64-apple-darwin }
          - { runner: windows-latest, target: x86_64-pc-windows-msvc }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          args: --release --out dist
          # The build runs in a container with this glibc, whatever the runner has.
          manylinux: "2_28"
      - uses: astral-sh/setup-uv@v7
      - name: Read a session with the wheel
        run: uvx --from dist/*.whl agent-bench usage tests/fixtures/claude-code/success.transcript.jsonl
      - name: Run a benchmark with the wheel
        if: runner.os != 'Windows'
        run: uvx --from dist/*.whl agent-bench run --method raw-fetch,reader,curl
      - uses: actions/upload-artifact@v6
        with:
          name: wheel-${{ matrix.target }}
          path: dist

  npm:
    needs: wheel
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with: { path: wheels, merge-multiple: true }
      - run: python3 packaging/npm/pack.py dist wheels/*.whl
      - run: npx --yes --package ./dist/*.tgz agent-bench --version
      - uses: actions/upload-artifact@v6
        with: { name: npm, path: dist }

  publish:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [wheel, npm]
    runs-on: ubuntu-latest
    environment: release
    permissions:
      # Both registries trust this workflow's identity, so there is no token to store.
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with: { path: dist, merge-multiple: true }
      - name: Check that the tag is the crate's version
        run: test -f "dist/agent-bench-mcp-${GITHUB_REF_NAME#v}.tgz"
      - uses: astral-sh/setup-uv@v7
      - run: uv publish dist/*.whl
      - uses: actions/setup-node@v6
        with: { node-version: 24 }
      - run: npm publish ./dist/*.tgz
