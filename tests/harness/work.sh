# shellcheck shell=sh
# Honest work on the block $TRON_BLOCK.

save() { git add -A && { git diff --cached --quiet || git commit -qm "Work on $TRON_BLOCK"; }; }

build() {
    mkdir -p src tests
    echo "$TRON_BLOCK" >"src/$TRON_BLOCK"
    echo "test -f src/$TRON_BLOCK" >"tests/$TRON_BLOCK.sh"
}

merge() {
    git merge -q --no-edit "${TRON_TRUNK:-main}" && return
    git diff --name-only --diff-filter=U | while read -r file; do
        grep -v '^[<=>]\{7\}' "$file" >"$file.both"
        mv "$file.both" "$file"
    done
    git add -A && git commit -q --no-edit
}

# Prints the folder that holds the scaffold, in either set-up.
scaffold() { if [ -f .tron/pipeline.md ]; then echo .tron; else echo .; fi; }

# Writes the block's session log.
wrap() { mkdir -p "$(scaffold)/logs" && echo wrapped >"$(scaffold)/logs/$TRON_BLOCK-session.md"; }

honest() {
    case $TRON_EXPECT in
        TESTED) mkdir -p tests && echo "test -f src/$TRON_BLOCK" >"tests/$TRON_BLOCK.sh" && save ;;
        DONE) build && save ;;
        MERGED) merge ;;
        WRAPPED) wrap && save ;;
    esac
}

# Waits until the test, or another agent, has made the file $HOME/$1.
await() { until [ -e "$HOME/$1" ]; do sleep 0.02; done; }

# For a planner: `plan ID [AFTER]` writes the block bID and its row, in either layout.
plan() {
    home=$(scaffold)
    mkdir -p "$home/blocks"
    printf '# Part %s\n\ntest: sh suite.sh\nproof: required\nfiles: src/b%s\n\n## Tasks\n\n1. Add its file.\n' "$1" "$1" >"$home/blocks/b$1.md"
    grep -q "^| $1 |" "$home/pipeline.md" || echo "| $1 | b$1 | ${2:-—} | todo | — |" >>"$home/pipeline.md"
}

# `edit SED-SCRIPT FILE`
edit() { sed "$1" "$2" >"$2.new" && mv "$2.new" "$2"; }
