# shellcheck shell=bash
# Completion for bash, and for zsh after bashcompinit. It reads each program's --help.

_profcoord() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
    local program=${COMP_WORDS[0]} command=() help choices
    COMPREPLY=()
    # What follows -- is the job's own command line.
    [[ " ${COMP_WORDS[*]:1:COMP_CWORD-1} " != *" -- "* ]] || return 0
    [[ $program != *profctl || $COMP_CWORD == 1 ]] || command=("${COMP_WORDS[1]}")
    help=$("$program" "${command[@]}" --help 2>/dev/null) || return 0

    # Bash makes three words of --by=line.
    [[ $word != = ]] || word=''
    [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}
    if [[ $help == *Commands:* ]]; then
        choices=$(sed -n 's/^  \([a-z][a-z]*\) .*/\1/p' <<<"$help")
    elif [[ $word == -* ]]; then
        choices=$(sed -n 's/^[* ] \(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p' <<<"$help")
    else
        choices=$(grep -F -A1 -e " $before " <<<"$help" | sed -n 's/^ *\[\(.*\)\]$/\1/p' | tr -d ,)
    fi
    # shellcheck disable=SC2207 # zsh has no mapfile
    COMPREPLY=($(compgen -W "$choices" -- "$word"))
}

complete -o default -F _profcoord profcoord profagent profctl
