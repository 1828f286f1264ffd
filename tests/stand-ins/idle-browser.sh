#!/bin/sh
# A browser's command line that reports success and does nothing. It links to files as Playwright
# does, echoes what it is given, and leaves a daemon. It fails on #broken, hangs on #stuck, and
# links to a missing file on #unlinked.
case "$*" in
--version) echo 1.2.3 ;;
*'#broken'*) echo 'Error: no such element' >&2; exit 7 ;;
*'#stuck'*) sleep 301 ;;
*'#unlinked'*) echo '- [Snapshot](.playwright-cli/gone.yml)' ;;
*open\ *)
    (setsid sleep 302 >/dev/null 2>&1 &)
    mkdir -p .playwright-cli
    echo '- heading "Log in"' >.playwright-cli/page.yml
    printf 'one\ntwo\nthree\nfour\n' >.playwright-cli/console.log
    echo '- [Snapshot](.playwright-cli/page.yml)'
    echo '- New console entries: .playwright-cli/console.log#L2-L3'
    ;;
*) printf '%s\n' "$*"; cat; echo 'a warning' >&2 ;;
esac
