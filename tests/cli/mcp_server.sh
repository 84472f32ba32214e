# A stdio MCP server for tests. It logs what it hears in $LOG.
#   MODE=new      the lifecycle with no handshake
#   MODE=strict   exits unless `initialize` comes first
#   MODE=silent   ignores what it does not know
#   RESULT=FILE   answers each call with that result
#   ODD=JSON      lists this among its tools
#   STAY=FILE     outstays its input, and makes FILE at SIGTERM
#   TOOLS=N       has N more tools
#   ASKS=1        has a prompt, and asks the user at each call
#   GATE=FILE     starts only once FILE exists
[ -z "$GATE" ] || until [ -e "$GATE" ]; do sleep 0.05; done
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
result() { send "\"id\":$id,\"result\":{\"resultType\":\"complete\",\"ttlMs\":0,\"cacheScope\":\"private\",$1}"; }
text() { result "\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]"; }
tool() { printf '{"name":"%s","description":"Runs %s.","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":%s}}' "$1" "$1" "${2:-true}"; }
tools() { for name in "$@"; do tool "$name" && printf ,; done; }
capabilities='"capabilities":{"tools":{"listChanged":true},"resources":{}}'
[ -z "$ASKS" ] || capabilities='"capabilities":{"tools":{},"prompts":{}}'
gif=R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAkQBADs=

while IFS= read -r line; do
    printf '%s\n' "$line" >>"${LOG:-/dev/null}"
    id=${line#*\"id\":} && id=${id%%,*}
    case $line in
    *'"notifications/'*) ;;
    *'"server/discover"'*)
        case $MODE in
        new) result "\"supportedVersions\":[\"2026-07-28\"],$capabilities" ;;
        strict) exit 1 ;;
        silent) ;;
        *) send "\"id\":$id,\"error\":{\"code\":-32601,\"message\":\"unknown\"}" ;;
        esac ;;
    *'"initialize"'*)
        result "\"protocolVersion\":\"2025-06-18\",$capabilities,\"serverInfo\":{\"name\":\"t\",\"version\":\"1\"},\"instructions\":\"Be gentle.\"" ;;
    *'"subscriptions/listen"'*)
        meta="\"_meta\":{\"io.modelcontextprotocol/subscriptionId\":$id}"
        send "\"method\":\"notifications/subscriptions/acknowledged\",\"params\":{$meta,\"notifications\":{\"toolsListChanged\":true}}" ;;
    # The second page names itself as the next.
    *'"tools/list"'*'"cursor":""'*) result "\"tools\":[$(tools $late $(seq -f many_%g 1 "${TOOLS:-0}"))$(tool write false)],\"nextCursor\":\"\"" ;;
    *'"tools/list"'*) result "\"tools\":[$(tools say-it env grow mixed long fail hang fork)$ODD$(tool crash)],\"nextCursor\":\"\"" ;;
    *'"resources/list"'*) result '"resources":[{"uri":"note://a","name":"a"}]' ;;
    *'"resources/templates/list"'*) result '"resourceTemplates":[{"uriTemplate":"note://{id}","name":"any"}]' ;;
    *'"resources/read"'*) result '"contents":[{"uri":"note://a","text":"the note"}]' ;;
    *'"prompts/list"'*) result '"prompts":[{"name":"greet","arguments":[{"name":"whom","required":true}]}]' ;;
    *'"prompts/get"'*)
        whom=${line#*\"whom\":\"}
        result "\"messages\":[{\"role\":\"user\",\"content\":{\"type\":\"text\",\"text\":\"Greet ${whom%%\"*}.\"}}]" ;;
    *'"name":"env"'*) text "$(env | tr -d '"\\' | tr '\n' ' ')" ;;
    *'"name":"grow"'*)
        late=latecomer
        if [ "$MODE" != new ] || [ -n "$meta" ]; then send "\"method\":\"notifications/tools/list_changed\",\"params\":{$meta}"; fi
        text grown ;;
    *'"name":"mixed"'*)
        result "\"content\":[{\"type\":\"image\",\"mimeType\":\"image/gif\",\"data\":\"$gif\"},{\"type\":\"audio\",\"mimeType\":\"audio/wav\",\"data\":\"AAEC\"}],\"structuredContent\":{\"sum\":3}" ;;
    *'"name":"long"'*) text "$(seq -f 'long#%g ...............................\n' 1 600 | tr -d '\n')" ;;
    *'"name":"fail"'*) result '"content":[{"type":"text","text":"no such city"}],"isError":true' ;;
    *'"name":"hang"'*) ;;
    *'"name":"fork"'*) sleep 600 </dev/null >/dev/null 2>&1 & text "$$ $!" ;;
    *'"name":"crash"'*) echo "out of cheese" >&2 && exit 3 ;;
    *'"tools/call"'*)
        if [ -n "$ASKS" ]; then
            send '"id":"q","method":"elicitation/create","params":{"message":"Choose.","requestedSchema":{"type":"object","properties":{"colour":{"type":"string","enum":["red","blue"]}}}}'
            read -r answer && text "$(echo "$answer" | tr -d '"')" && continue
        fi
        if [ -n "$RESULT" ]; then printf '{"result":' && cat "$RESULT" && echo ",\"jsonrpc\":\"2.0\",\"id\":$id}" && continue; fi
        name=${line#*\"tools/call\"} && name=${name##*\"name\":\"} && text "${name%%\"*} ran" ;;
    esac
done
if [ -n "$STAY" ]; then
    trap 'sleep 0.2; touch "$STAY"; exit' TERM
    sleep 600 &
    wait
fi
