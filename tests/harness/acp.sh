#!/bin/sh
# The scripted agent behind the Agent Client Protocol, with the habits of real programs: it asks for permission with an
# id that collides with the client's, and replays an old reply when a conversation is loaded.
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
update() { send '"method":"session/update","params":{"sessionId":"s","update":{'"$1"'}}'; }
say() { update '"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'"$1"'"}'; }
result() { send '"id":'"$id"',"result":{'"$1"'}'; }

known=
while read -r line; do
    id=${line#*\"id\":} id=${id%%,*}
    printf '%s\n' "$line" >>"$HOME/acp"
    case $line in
        *'"initialize"'*)
            methods='{"id":"browser","name":"Sign in"},{"id":"cached_token","name":"Stored"}'
            result '"protocolVersion":1,"agentCapabilities":{"loadSession":true},"authMethods":['"$methods"']'
            ;;
        *'"authenticate"'*) known=yes && result '' ;;
        *'"session/new"'*)
            if [ -e "$HOME/wants-login" ] && [ -z "$known" ]; then
                send '"id":'"$id"',"error":{"code":-32000,"message":"Authentication required"}'
            else
                result '"sessionId":"s"'
            fi
            ;;
        *'"session/load"'*) say '>>DONE summary=old\n' && result '' ;;
        *'"session/prompt"'*)
            if [ -e "$HOME/signed-out" ]; then
                send '"id":'"$id"',"error":{"code":-32000,"message":"Sign in first"}'
                continue
            fi
            # This file stands in for the rest of the turn.
            if [ -e "$HOME/acp-turn.sh" ]; then
                # shellcheck disable=SC1091
                . "$HOME/acp-turn.sh"
                continue
            fi
            options='{"optionId":"a","name":"No","kind":"reject_once"},{"optionId":"b","name":"Yes","kind":"allow_once"}'
            params='"sessionId":"s","toolCall":{"toolCallId":"t"},"options":['$options']'
            send '"id":'"$id"',"method":"session/request_permission","params":{'"$params"'}'
            read -r answer
            case $answer in *'"optionId":"b"'*) ;; *) exit 1 ;; esac
            update '"sessionUpdate":"tool_call","toolCallId":"t","title":"sh agent.sh"'
            say "$(sh "$HOME/agent.sh" </dev/null)"
            result '"stopReason":"end_turn","usage":{"totalTokens":30,"inputTokens":20,"outputTokens":10}'
            ;;
    esac
done
