#!/usr/bin/env bash
# complete.sh PREFIX LINE: prints, on one line, what the installed completion offers at its end.
# shellcheck disable=SC1091,SC2034 # bash-completion reads these variables
source /usr/share/bash-completion/bash_completion
PATH=$1/bin:$PATH
source "$1/share/bash-completion/completions/cushion"

compopt() { :; } # it works only at a terminal

COMP_LINE=$2
COMP_POINT=${#2}
read -ra COMP_WORDS <<<"$(sed -E 's/([=:])/ \1 /g' <<<"$2")"
[[ $2 != *' ' ]] || COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_cushion
printf '%s\n' "${COMPREPLY[@]}" | sort -u | xargs
