#!/bin/sh
# Loads lib/, then runs each file of tests/. `is EXPECTED COMMAND...` is the one assertion.
# shellcheck disable=SC1090,SC2317
is() {
    expected=$1
    shift
    actual=$("$@")
    [ "$actual" = "$expected" ] || { echo "$*: expected '$expected', got '$actual'" >&2; exit 1; }
}
for file in lib/*.sh tests/*.sh; do
    if [ -f "$file" ]; then . "./$file"; fi
done
