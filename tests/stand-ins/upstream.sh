#!/bin/sh
# An MCP server that misbehaves on request, in Playwright MCP's place.
[ ! -e "$HOME/slow" ] || sleep 3
echo "Welcome to the upstream!"
tools='{"name":"grow","inputSchema":{}},{"name":"crash","inputSchema":{}},{"name":"stall","inputSchema":{}},{"name":"cancelled","inputSchema":{}}'
cancelled=0
answer() {
    id=$(printf '%s' "$line" | sed 's/^[^{]*{[^{]*"id":\([0-9]*\).*/\1/')
    echo "log: answering $id"
    echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$1}"
}
while read -r line; do
    case $line in
    *'"initialize"'*) answer '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"u","version":"1"}}' ;;
    *'"tools/list"'*) answer "{\"tools\":[$tools]}" ;;
    *'notifications/cancelled'*) cancelled=$((cancelled + 1)) ;;
    *'"name":"crash"'*) echo "out of luck" >&2; exit 1 ;;
    *'"name":"cancelled"'*) answer "{\"content\":[{\"type\":\"text\",\"text\":\"$cancelled cancelled\"}],\"structuredContent\":{\"a\":1}}" ;;
    *'"name":"grow"'*)
        tools="$tools"',{"name":"grown","inputSchema":{}}'
        answer '{"content":[{"type":"text","text":"done"}]}'
        echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}' ;;
    esac
done
