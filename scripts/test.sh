#!/usr/bin/env bash
# test.sh --label-regex|--label-exclude LABEL FOLDER...: runs CTest in each build folder, and ends
# with the count of test cases.
source "$(dirname "$0")/common.sh"

use_cuda
selection=("$1" "^$2\$")
# Tests on a GPU take turns: they count the SMs that work reaches, and fill its memory.
[[ $1 == --label-regex ]] || selection+=(--parallel "$(nproc)")
shift 2

status=0
logs=()
whole=100000000 # bytes of output; by default CTest keeps too few to count the cases
for folder; do
    log=$PWD/$folder/results.xml
    rm -f "$log"
    ctest --test-dir "$folder" --output-on-failure --no-tests=error "${selection[@]}" \
        --output-junit "$log" --test-output-size-passed $whole --test-output-size-failed $whole ||
        status=1
    [[ ! -f $log ]] || logs+=("$log")
done
awk -f scripts/count_cases.awk /dev/null "${logs[@]}" || status=1
exit $status
