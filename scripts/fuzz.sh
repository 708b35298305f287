#!/usr/bin/env bash
# fuzz.sh [NAME...]: runs libFuzzer on tests/fuzz/NAME.c, by default on each, for FUZZ_SECONDS (60).
# Seeds come from tests/fuzz/NAME/; the corpus and any failing input stay in build-fuzz/.
source "$(dirname "$0")/common.sh"

scripts/setup.sh fuzz
configure build-fuzz -DCMAKE_C_COMPILER=clang -DCUSHION_SANITIZE=ON -DCUSHION_FUZZ=ON \
    -DCMAKE_C_FLAGS="-fsanitize=fuzzer-no-link -Wno-unknown-warning-option"
(($# > 0)) || mapfile -t names < <(basename -s .c tests/fuzz/*.c)
for name in "$@" "${names[@]}"; do
    cmake --build build-fuzz --target "fuzz_$name"
    corpora=("build-fuzz/corpus/$name")
    mkdir -p "${corpora[0]}"
    [[ ! -d tests/fuzz/$name ]] || corpora+=("tests/fuzz/$name")
    "build-fuzz/fuzz/fuzz_$name" -max_total_time="${FUZZ_SECONDS:-60}" -timeout=10 -verbosity=0 \
        -print_final_stats=1 -artifact_prefix="build-fuzz/$name-" "${corpora[@]}"
done
