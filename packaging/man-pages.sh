#!/usr/bin/env bash
# man-pages.sh BIN-FOLDER FOLDER: writes a page there for cushion and each of its commands, from --help.
set -euo pipefail
# shellcheck source=packaging/completion.bash
source "$(dirname "$0")/completion.bash"
PATH=$1:$PATH
folder=$2
mkdir -p "$folder"

# write_pages cushion [COMMAND...]
write_pages() {
    local words="$*" help summary command related=()
    local page=${words// /-}
    help=$(_cushion_help "$@")
    summary=$(awk '!/^(Usage|  or):/ { sub(/\.$/, ""); print; exit }' <<<"$help")
    (($# == 1)) || related=("${page%-"${!#}"}(1)")
    for command in $(_cushion_commands <<<"$help"); do
        write_pages "$@" "$command"
        related+=("$page-$command(1)")
    done
    ARGP_HELP_FMT=rmargin=10000,header-col=0 help2man --no-info --output "$folder/$page.1" \
        --include <(printf '[NAME]\n%s \\- %s\n[SEE ALSO]\n%s\n.PP\n%s\n' "$page" "$summary" \
            "${related[*]}" "The manual, in share/doc/cushion under the prefix of bin/cushion.") \
        "$words"
}

write_pages cushion
