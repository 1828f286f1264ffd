#!/bin/sh
# Claude Code's shell in a set-up: bash, without the keys that Claude Code itself was started with.
# It is run outside the sandbox and again inside, where the sandbox's own variables must stay.
[ -z "$SANDBOX_RUNTIME" ] || exec @BASH@ "$@"
exec env @VARIABLES@ @BASH@ "$@"
