#!/usr/bin/env bash
# lint.sh [--format] [FILE|FOLDER...]: runs every linter on those files, by default on all of them.
# With --format it reformats them instead.
source "$(dirname "$0")/common.sh"

scripts/setup.sh lint
PATH=$tools/python/bin:$PATH
format=false
if [[ ${1:-} == --format ]]; then
    format=true
    shift
fi

sources=() c_units=() cuda_units=() shell=() python=() typed_python=()
while IFS= read -r -d '' file; do
    [[ -f $file ]] || continue
    case $file:$(head -c 64 "$file" | head -n 1 | tr -d '\0') in
    *.c:*) sources+=("$file") c_units+=("$file") ;;
    *.cu:*) sources+=("$file") cuda_units+=("$file") ;;
    *.h:* | *.cuh:*) sources+=("$file") ;;
    *.sh:* | *:'#!'*sh) shell+=("$file") ;;
    tests/*.py:*) python+=("$file") ;;
    *.py:* | *:'#!'*python*) python+=("$file") typed_python+=("$file") ;;
    esac
done < <(git ls-files -z --cached --others --exclude-standard --error-unmatch -- "${@:-.}")
wait $!

status=0

# check COMMAND... -- FILE...: runs the command on the files, if there are any.
check() {
    local command=()
    while [[ $1 != -- ]]; do
        command+=("$1")
        shift
    done
    shift
    (($# == 0)) || "${command[@]}" "$@" || status=1
}

# Prints one file's findings in one piece.
# shellcheck disable=SC2317,SC2329 # xargs calls it
tidy_one() {
    local flags=(-p build --extra-arg=-Wno-unknown-warning-option --extra-arg=-I"$PWD/src") output
    [[ $1 == src/base/error.c ]] || flags+=(--extra-arg=-include"$PWD/scripts/lint_prelude.h")
    [[ $1 != *.cu ]] || flags=(-- -x cuda -std=c++17
        --cuda-host-only --cuda-path="$cuda" --cuda-gpu-arch=sm_90 -nocudalib
        -Wno-unknown-cuda-version -Isrc -Itests -Iinclude -isystem "$cuda/include/cccl"
        -idirafter build/lint-include)
    output=$(clang-tidy-19 --quiet "$1" "${flags[@]}" 2>&1) && return
    grep -v ' generated\( when compiling for .*\)\?\.$' <<<"$output"
    return 1
}

tidy() {
    configure build
    # clang's CUDA prelude includes these, which a CUDA 13 toolkit need not have.
    mkdir -p build/lint-include
    touch build/lint-include/{texture_fetch_functions,curand_mtgp32_kernel}.h
    export cuda
    export -f tidy_one
    printf '%s\0' "$@" | xargs -0 -n 1 -P "${JOBS:-$(nproc)}" bash -c 'tidy_one "$@"' tidy
}

if $format; then
    check clang-format-14 -i -- "${sources[@]}"
    check ruff format --quiet -- "${python[@]}"
else
    check clang-format-14 --dry-run --Werror -- "${sources[@]}"
    check shellcheck -- "${shell[@]}"
    check ruff format --quiet --diff -- "${python[@]}"
    check ruff check --quiet -- "${python[@]}"
    for file in "${typed_python[@]}"; do # one by one, since scripts of two folders may share a name
        check mypy --no-error-summary -- "$file"
    done
    units=("${cuda_units[@]}" "${c_units[@]}")
    ((${#units[@]} == 0)) || tidy "${units[@]}" || status=1
fi
exit $status
