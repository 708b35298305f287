# shellcheck shell=bash
# Bash completion for cushion. All that it knows comes from --help. It needs bash-completion.

# _cushion_help TOOL [COMMAND...]: with one line for each option.
_cushion_help() {
    ARGP_HELP_FMT=rmargin=10000 "$@" --help 2>/dev/null
}

# These three read a help text.

# The commands that have a help text of their own.
_cushion_commands() {
    sed -nE '/^ [A-Z][a-z]*s:$/,/^$/ s/^  ([a-z][-a-z]*) .*/\1/p'
}

# The words that start a form of the operands, such as "add" in "add LIST".
_cushion_actions() {
    sed -nE 's/^(Usage|  or): .*\[OPTION\.\.\.\] ([a-z][-a-z|]*).*/\2/p' | tr '|' '\n'
}

# Prints "--option=ARGUMENT Its description" for each option, and the same for its short form.
_cushion_options() {
    sed -nE 's/^  (-.), (--[-a-z]+)([^ ]*) +(.*)/\1\3 \4\n\2\3 \4/p; s/^      (--[^ ]+) +/\1 /p'
}

# The rest use the variables of _cushion.

_cushion_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

# _cushion_with_argument OPTION: prints its line, if it must have an argument.
_cushion_with_argument() {
    _cushion_options <<<"$help" | awk -v start="$1=" 'index($0, start) == 1'
}

# A description that ends like ": one (default), two or three" lists the values.
_cushion_complete_argument() {
    local line
    line=$(_cushion_with_argument "$prev")
    case ${line%% *} in
    *=FILE) _filedir ;;
    *=DIR) _filedir -d ;;
    *) _cushion_offer "$(sed -E 's/ \([^)]*\)//g; s/\[[^]]*\]//g; s/,? or /, /; s/.*: //' <<<"$line" |
        grep -xE '[-a-z0-9]+(, [-a-z0-9]+)+' | tr -d ,)" ;;
    esac
}

# Hands the words from number $1 on to the program's own completion. It counts them as bash does,
# which also splits at = and :.
_cushion_complete_program() {
    local before offset=0
    printf -v before %s "${words[@]:0:$1}"
    while [[ -n $before ]] && ((offset < COMP_CWORD)); do
        before=${before:${#COMP_WORDS[offset++]}}
    done
    _command_offset "$offset"
}

_cushion() {
    local cur prev words cword split
    _init_completion -s -n : || return

    local command=("${words[0]/#\~/$HOME}") help verbs word at
    help=$(_cushion_help "${command[@]}")
    verbs=$(_cushion_commands <<<"$help" && _cushion_actions <<<"$help")
    for ((at = 1; at <= cword; at++)); do
        word=${words[at]}
        if [[ $word == -* ]]; then
            [[ -z $(_cushion_with_argument "$word") ]] || ((at++))
        elif [[ -z $verbs && $(sed '/^Usage\|^  or/!d' <<<"$help") == *PROGRAM* ]]; then
            _cushion_complete_program "$at"
            return
        elif ((at < cword)); then
            verbs=''
            _cushion_commands <<<"$help" | grep -qxF -- "$word" || continue
            command+=("$word")
            help=$(_cushion_help "${command[@]}")
            verbs=$(_cushion_commands <<<"$help" && _cushion_actions <<<"$help")
        fi
    done

    if $split || [[ -n $(_cushion_with_argument "$prev") ]]; then
        _cushion_complete_argument
    elif [[ $cur == -* ]]; then
        _cushion_offer "$(_cushion_options <<<"$help" | grep -oE '^--[-a-z]+')"
    elif [[ -n $verbs ]]; then
        _cushion_offer "$verbs"
    elif [[ ${help%%$'\n'*} == *TRACE* ]]; then
        _filedir
    fi
}

complete -F _cushion cushion
