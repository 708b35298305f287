#!/usr/bin/env bash
# build/demo/run [--virtual[=SMS]] [FOLDER]: breaks an SM by injection, then survives it.
# It uses a real GPU if there is one. The pictures go in FOLDER, by default beside this script.
set -euo pipefail

build=$(cd "$(dirname "$0")/.." && pwd)
PATH=$build/bin:$build/programs:$PATH
sm=7
fault=sm=$sm,unit=fp32,bit=22

gpu=()
if [[ ${1:-} == --virtual || ${1:-} == --virtual=* ]]; then
    gpu=("$1")
    shift
fi
if [[ $# -gt 1 || ${1:-} == -* ]]; then
    echo "usage: $0 [--virtual[=SMS]] [FOLDER]" >&2
    exit 2
fi
folder=${1:-$build/demo}
mkdir -p "$folder"

# The user's settings and fault map play no part.
unset "${!CUSHION_@}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CUSHION_STATE_DIR=$work/state

if ((${#gpu[@]} == 0)) && ! cushion map &>/dev/null; then
    echo "There is no real GPU here."
    gpu=(--virtual)
fi
where="real GPU"
if ((${#gpu[@]} > 0)); then
    where="virtual GPU"
    # On one core it places blocks in the same way every time, so the picture repeats.
    core=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
    taskset --cpu-list --pid "$core" $$ >/dev/null
fi
echo "Filtering a picture three times on the $where."

# filter NAME TITLE [OPTION...]
filter() {
    local command=(cushion run "${gpu[@]}" "${@:3}" -- image_filter)
    printf '\n%s\n  %s\n' "$2" "${command[*]}"
    "${command[@]}" >"$work/$1.ppm"
}

filter healthy "1. Healthy"
filter broken "2. With a fault injected into SM $sm" --inject "$fault" --fence off
filter fenced "3. With the same fault, and SM $sm fenced" --inject "$fault" --bad-sm "$sm"

side_by_side "$folder/demo.png" \
    "$work/healthy.ppm" "Healthy $where" \
    "$work/broken.ppm" "Fault injected into SM $sm" \
    "$work/fenced.ppm" "Same fault, SM $sm fenced" >"$work/counts"
mapfile -t wrong <"$work/counts"

# verdict NUMBER
verdict() {
    if ((wrong[$1 - 1] == 0)); then
        echo "Output $1 matches the healthy one exactly."
    else
        echo "Output $1 differs from the healthy one in ${wrong[$1 - 1]} pixels."
    fi
}

echo
verdict 2
verdict 3
echo "The three pictures are in $folder/demo.png"
if ((wrong[1] == 0 || wrong[2] != 0)); then
    echo "The demo failed: output 2 should differ, and output 3 should match." >&2
    exit 1
fi
