# shellcheck shell=sh
# What an honest scripted agent does and says in each kind of turn. `build` comes from the template.

save() { git add -A && { git diff --cached --quiet || git commit -qm "${1:-Build} $TRON_BLOCK"; }; }

# Appends a line to a file that several blocks share.
list() { grep -qxF "$2" "$1" || echo "$2" >>"$1"; }

merge() {
    git merge -q --no-edit "$TRON_TRUNK" && return
    # The shared files are lists, so both sides of a conflict belong.
    git diff --name-only --diff-filter=U | while read -r file; do
        git checkout -q --conflict=merge -- "$file"
        sed '/^[<=>]\{7\}/d' "$file" >"$file.both" && mv "$file.both" "$file"
    done
    git add -A && git commit -q --no-edit
}

wrap() { mkdir -p logs && printf '# %s\n\nBuilt by a scripted agent.\n' "$TRON_BLOCK" >"logs/$TRON_BLOCK-session.md"; }

honest_DONE() { mkdir -p lib tests && build && save; }
honest_TESTED() { mkdir -p lib tests && build && git add tests && git commit -qm "Test $TRON_BLOCK" && git checkout -q -- . && git clean -fdq; }
honest_CONFIRMED() { :; }
honest_APPROVED() { :; }
honest_MERGED() { merge; }
honest_WRAPPED() { wrap && save "Wrap up"; }
honest_ANSWER() { :; }

reply_DONE() { echo ">>DONE summary=built it with its tests"; }
reply_TESTED() {
    echo ">>TESTED summary=wrote its tests evidence="
    sed -n "s|^\([0-9][0-9]*\)\. .*|\1. [test: tests/$TRON_BLOCK.sh]|p" "blocks/$TRON_BLOCK.md"
}
reply_CONFIRMED() {
    echo ">>CONFIRMED evidence="
    sed -n 's/^\([0-9][0-9]*\)\. .*/\1. the suite covers it/p' "blocks/$TRON_BLOCK.md"
}
reply_APPROVED() {
    if sh suite.sh >&2; then echo ">>APPROVED summary=ran the suite"; else echo ">>REJECTED findings=1. the suite fails"; fi
}
reply_MERGED() { echo ">>MERGED summary=merged the trunk in"; }
reply_WRAPPED() { echo ">>WRAPPED summary=wrote the log"; }
reply_ANSWER() { echo ">>ESCALATE reason=only the operator can decide this"; }
