#!/bin/sh
# Claude Code's shell in a set-up: bash, without the keys that Claude Code itself was started with.
# It is run outside the sandbox and again inside, where Claude Code has put them back.
exec env @VARIABLES@ @BASH@ "$@"
