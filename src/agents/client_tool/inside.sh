#!/bin/sh
# Stands first on the shell's PATH under the name of the method's program, and gives that program
# a proxy of its own. Claude Code's sandbox has one way out, which already leads there.
[ -n "$SANDBOX_RUNTIME" ] || http_proxy=@PROXY@
export http_proxy https_proxy="$http_proxy" ftp_proxy="$http_proxy" all_proxy="$http_proxy"
unset no_proxy NO_PROXY HTTP_PROXY HTTPS_PROXY
exec @PROGRAM@ "$@"
