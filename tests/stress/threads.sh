#!/usr/bin/env bash
# threads.sh: builds with ThreadSanitizer in build-threads/, and runs 16 threads under each protection
# on the virtual GPU. Any report fails it; there are no suppressions.
source "$(dirname "$0")/../../scripts/common.sh"

configure build-threads -DCMAKE_C_FLAGS="-fsanitize=thread -Wno-tsan" \
    -DCMAKE_EXE_LINKER_FLAGS=-fsanitize=thread
cmake --build build-threads --target cushion cushion-preload vgpu stress_churn together_job
PATH=$PWD/build-threads/bin:$PWD/build-threads/programs:$PATH

unset "${!CUSHION_@}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export CUSHION_STATE_DIR=$scratch/state CUSHION_VIRTUAL=8 TSAN_OPTIONS=exitcode=66

status=0
try() {
    echo "cushion $*"
    timeout 900 cushion "$@" -- together_job 16 >output || status=1
    timeout 900 cushion "$@" -- stress_churn --unmeasured 16 launches=160 streams=160 graphs=160 \
        graph-products=32 modules=32 threads=64 >output || status=1
}

try run --checkpoint off
try run --bad-sm 1 --fence partition --verify all --checkpoint auto
try run --bad-sm 1 --fence handoff --verify auto --verify-budget 100 --inject sm=1,unit=gemm
try run --bad-sm 1 --fence smart-wait --verify online --latency 2us
try run --bad-sm 1 --fence sleep --checkpoint off --inject sm=1,unit=global
try trace --bad-sm 1 --fence wait --verify all
exit $status
