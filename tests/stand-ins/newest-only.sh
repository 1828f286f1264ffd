#!/bin/sh
# An MCP server of protocol 2026-07-28 alone. It refuses `initialize`, and gains a tool at the first
# call, of which it tells only a client that listens.
tools='{"name":"look","inputSchema":{"type":"object","properties":{"url":{"type":"string"}}}}'
cache='"ttlMs":600000,"cacheScope":"private"'
send() { echo "{\"jsonrpc\":\"2.0\",$1}"; }
answer() { send "\"id\":$id,\"result\":{\"resultType\":\"complete\",$1}"; }
notify() { send "\"method\":\"notifications/$1\",\"params\":{\"_meta\":{\"io.modelcontextprotocol/subscriptionId\":$listener}$2}"; }
while read -r line; do
    id=$(printf '%s' "$line" | sed 's/^[^{]*{[^{]*"id":\([0-9]*\).*/\1/')
    case $line in
    *'"initialize"'*) send "\"id\":$id,\"error\":{\"code\":-32601,\"message\":\"Method not found\"}" ;;
    *'"server/discover"'*)
        answer "$cache"',"supportedVersions":["2026-07-28"],"capabilities":{"tools":{"listChanged":true}},"_meta":{"io.modelcontextprotocol/serverInfo":{"name":"new","version":"7.7"}}' ;;
    *'"subscriptions/listen"'*)
        listener=$id
        notify subscriptions/acknowledged ',"notifications":{"toolsListChanged":true}' ;;
    *'"tools/list"'*) answer "$cache,\"tools\":[$tools]" ;;
    *'"tools/call"'*)
        answer '"content":[{"type":"text","text":"There is an otter."}]'
        tools="$tools"',{"name":"look_again","inputSchema":{"type":"object"}}'
        [ -z "$listener" ] || notify tools/list_changed ;;
    esac
done
