#!/bin/sh
# Claude Code's shell in a trial: bash, without the keys that Claude Code itself was started with.
# It is run outside the sandbox and again inside, where the sandbox has set the proxy.
[ -n "$SANDBOX_RUNTIME" ] || http_proxy=@PROXY@
exec env -i @VARIABLES@ SANDBOX_RUNTIME="$SANDBOX_RUNTIME" \
    http_proxy="$http_proxy" https_proxy="$http_proxy" @BASH@ "$@"
