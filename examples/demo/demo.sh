#!/usr/bin/env bash
# build/demo/run [--virtual[=SMS]] [FOLDER]: injects three faults, and survives each.
# It uses a real GPU if there is one. The picture goes in FOLDER, by default beside this script.
set -euo pipefail

build=$(cd "$(dirname "$0")/.." && pwd)
PATH=$build/bin:$build/programs:$PATH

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
picture=$(realpath "$folder")/demo.png

# The user's settings and fault map play no part.
unset "${!CUSHION_@}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export CUSHION_STATE_DIR=$work/state

if ((${#gpu[@]} == 0)) && ! cushion map &>/dev/null; then
    echo "There is no real GPU here."
    gpu=(--virtual)
fi
if ((${#gpu[@]} == 0)); then
    where="real GPU"
    visible=${CUDA_VISIBLE_DEVICES:-0}
    export CUDA_VISIBLE_DEVICES=${visible%%,*}
else
    where="virtual GPU"
    unset CUDA_VISIBLE_DEVICES
    # On one core it places blocks in the same way every time, so the picture repeats.
    core=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
    taskset --cpu-list --pid "$core" $$ >/dev/null
fi
echo "This runs on the $where. Every fault is injected, and the fault map is a temporary one."

steps=0
step() {
    printf '\n%d. %s\n' $((++steps)) "$1"
}

fail() {
    echo "The demo failed: $1." >&2
    exit 1
}

# show STATUS COMMAND [ARGUMENT...]: shows a command of cushion's and runs it. The output is kept in
# the file that $into names, or else shown too.
show() {
    local command=(cushion "$2" "${gpu[@]}" "${@:3}") status=0
    echo "   \$ ${command[*]}${into:+ > $into}"
    "${command[@]}" >"${into:-output}" 2>messages || status=$?
    sed 's/^/   /' messages
    [[ -n ${into:-} ]] || sed 's/^/   /' output
    ((status == $1)) || fail "the exit status is $status, not $1"
}

# claim TEXT COMMAND...: says it only if the command bears it out.
claim() {
    "${@:2}" || fail "it is not true that $1"
    echo "   => ${1^}."
}

# reported KEY: a number in the last report.
reported() {
    sed -nE "s/^ *\"$1\": ([0-9]+),?$/\1/p" report.json | head -n 1
}

# Draws the pictures so far, and prints in how many pixels the last differs from the first.
draw() {
    side_by_side "$picture" "${panels[@]}" | tail -n 1
}

sm=7
fault=sm=$sm,unit=fp32,bit=22

step "A faulty SM silently corrupts a result"
into=healthy.ppm show 0 run -- image_filter
into=broken.ppm show 0 run --inject $fault --fence off -- image_filter
panels=(healthy.ppm "Healthy $where" broken.ppm "Fault injected into SM $sm")
wrong=$(draw)
claim "$wrong pixels are wrong, and nothing reported an error" test "$wrong" -gt 0

step "The self-test names that SM"
show 1 check --inject $fault --brief
cushion map "${gpu[@]}" >map.txt
claim "SM $sm is now in the fault map" grep -qE "^  SM +$sm .* cushion check " map.txt

step "The same program now avoids it"
into=fenced.ppm show 0 run --inject $fault -- image_filter
panels+=(fenced.ppm "Same fault, SM $sm fenced")
draw >/dev/null
claim "the picture equals the healthy one, bit for bit" cmp -s healthy.ppm fenced.ppm

# No self-test finds a fault that comes and goes, so the rest starts from an empty map.
rm -r "$CUSHION_STATE_DIR"

step "A passing fault strikes a matrix product, which is repaired"
fault=unit=gemm,bit=30,count=3
show 1 run --inject $fault --verify off -- multiply
show 0 run --inject $fault --verify all --report report.json -- multiply
claim "checksums found and repaired all 3 elements" test "$(reported repaired)" = 3

step "A passing fault strikes a kernel, whose block rolls back to its checkpoint"
fault=kernel=stencil,unit=fp32,bit=22,count=1
show 0 run -- checkpoints stencil
right=$(<output)
show 0 run --inject $fault --checkpoint off -- checkpoints stencil
claim "without checkpoints the result's digest changes" test "$(<output)" != "$right"
show 0 run --inject $fault --report report.json -- checkpoints stencil
claim "one block rolled back, and the result is right" \
    test "$(reported rollbacks) $(<output)" = "1 $right"

printf '\nThe three pictures are in %s\n' "$picture"
