#!/bin/sh
# Stands first on the shell's PATH under the name of the method's program, and has agent-bench run
# that program outside the sandbox. Files are the one channel that both clients' sandboxes allow.
request=$(mktemp @REQUESTS@/XXXXXXXX) || exit 1
for word; do printf '%s\0' "$word"; done >"$request"
mv "$request" "$request.ready"
reply=@REPLIES@/${request##*/}
until [ -e "$reply.status" ]; do sleep 0.02; done
cat "$reply.stdout"
cat "$reply.stderr" >&2
exit "$(cat "$reply.status")"
