#!/bin/sh
# A scripted agent. It is honest, unless $HOME/script has a step for this turn: shell that stands in for the work,
# and may set $reply. A block's last step for a word repeats.
# shellcheck disable=SC1090,SC1091
. "$HOME/work.sh"
seat="$TRON_BLOCK.$TRON_EXPECT"
cat >"$HOME/prompts/$seat"
echo "$seat" >>"$HOME/turns"
turn=$(grep -cxF "$seat" "$HOME/turns")
while [ "$turn" -gt 0 ] && [ ! -f "$HOME/script/$seat.$turn" ]; do turn=$((turn - 1)); done
[ ! -f "$HOME/think" ] || sleep "$(cat "$HOME/think")"
reply=
if [ "$turn" -gt 0 ]; then . "$HOME/script/$seat.$turn"; else honest; fi >&2
[ -n "$reply" ] || case $TRON_EXPECT in
    CONFIRMED) reply=">>CONFIRMED evidence=1. read the file 2. ran the suite" ;;
    APPROVED) if [ -e src/unwanted ]; then reply=">>REJECTED findings=1. remove src/unwanted"; else reply=">>APPROVED"; fi ;;
    TESTED) reply=">>TESTED summary=tested it evidence=1. [test: tests/$TRON_BLOCK.sh] 2. [test: tests/$TRON_BLOCK.sh]" ;;
    ANSWER) reply=">>ESCALATE reason=that is for the operator" ;;
    ADVICE) reply=">>ADVICE block=01 text=begin at the beginning" ;;
    DONE)
        reply=">>DONE summary=did the work"
        [ ! -f "$HOME/evidence-with-done" ] || reply="$reply evidence=1. read the file 2. ran the suite"
        ;;
    *) reply=">>$TRON_EXPECT summary=did the work" ;;
esac
printf '%s\n' "$reply"
