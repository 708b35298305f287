#!/usr/bin/env bash
# main-job.sh PREFIX PROGRAMS: uses the installation there as a newcomer would, on the virtual GPU.
# PROGRAMS is a folder with the demo's image_filter and multiply.
set -euo pipefail
prefix=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$2"/{image_filter,multiply} "$work"
cd "$work"
trap 'echo "main-job.sh: failed at line $LINENO: $BASH_COMMAND" >&2' ERR

cushion() {
    env -i PATH="$prefix/bin:/usr/bin:/bin" CUSHION_STATE_DIR="$work/state" \
        LD_DEBUG=files LD_DEBUG_OUTPUT="$work/loaded" cushion "$1" --virtual "${@:2}"
}

# ends_with STATUS COMMAND...
ends_with() {
    local status=0
    "${@:2}" || status=$?
    ((status == $1))
}

fault=sm=7,unit=fp32,bit=22
cushion run -- ./image_filter >healthy
cushion run --inject $fault -- ./image_filter >broken
ends_with 1 cmp -s healthy broken
ends_with 1 cushion check --inject $fault --brief
cushion run --inject $fault -- ./image_filter >fenced
cmp healthy fenced

fault=unit=gemm,bit=30,count=3
ends_with 1 cushion run --inject $fault --verify off -- ./multiply
cushion run --inject $fault --verify all -- ./multiply

cushion trace -- ./multiply
"$prefix/bin/cushion" simulate trace.json --link ethernet >/dev/null

"$prefix/bin/cushion" energy measure --virtual --virtual-card gtx980 --state-dir state -- ./multiply

# Nothing came from a toolkit or from the checkout.
sed -n 's/.*calling init: //p' loaded.* | sort -u >libraries
grep -qxF "$prefix/lib/cushion/libcushion-preload.so" libraries
ends_with 1 grep -v -e "^$prefix/lib/" -e '^\(/usr\)\?/lib\(64\)\?/' libraries
