#!/usr/bin/env bash
# Writes a program's manual page from its --help, so that the two cannot differ.
#
# usage: manual.sh PROGRAM PAGE [EMULATOR...]
set -euo pipefail
program=("${@:3}" "$1") name=${1##*/}

as_roff() {
    sed 's/\\/\\e/g; s/-/\\-/g' | awk '
        /^Usage: / { print "\\fB" substr($0, 8) "\\fR"; next }
        /^(Options|Commands):/ { next }
        /^$/ { print ".PP"; next }
        /^    / { sub(/^ +/, ""); print ".br\n" $0; next }
        /^[* ] (\\-|[a-z]+ )/ && match(substr($0, 3), /^(\\-., )?[^ ]+( [A-Z][A-Z=]* )?/) {
            help = substr($0, 3 + RLENGTH)
            sub(/^ +/, "", help)
            print ".TP\n\\fB" substr($0, 3, RLENGTH) "\\fR" (/^\*/ ? " *" : "") "\n\\&" help
            next
        }
        { print "\\&" $0 }'
}

{
    echo ".TH ${name^^} 1 \"\" \"$("${program[@]}" --version)\""
    printf '.SH NAME\n%s \\- part of profcoord, a profiler for Python clusters\n' "$name"
    echo .SH DESCRIPTION
    "${program[@]}" --help | as_roff
    for command in $("${program[@]}" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
        echo ".SH ${command^^}"
        "${program[@]}" "$command" --help | as_roff
    done
    printf '.SH SEE ALSO\nprofcoord(1), profagent(1), profctl(1), and share/doc/profcoord/docs\n'
} >"$2"
