# shellcheck shell=sh
# Each note is one line of notes.txt: a title, a colon and a text.
notes() { cat notes.txt; }
