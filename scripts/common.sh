# shellcheck shell=bash
# Sourced by the other scripts: moves to the checkout's root and finds the CUDA compiler.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
tools=$PWD/.tools

say() {
    echo "$(basename "$0"): $*" >&2
}

# Prints the folder of the first CUDA 13 toolkit that has all that the build needs. The one that
# build/ has comes first, since sudo changes PATH.
find_cuda() {
    local nvcc top configured
    configured=$(grep -soP '^CMAKE_CUDA_COMPILER:\w+=\K.*' build/CMakeCache.txt) || true
    for nvcc in ${CUDACXX:-$configured nvcc /usr/local/cuda/bin/nvcc} "$tools/cuda/bin/nvcc"; do
        [[ $("$nvcc" --version 2>&1) == *"release 13."* ]] || continue
        top=$("$nvcc" --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^#\$ TOP=//p') || continue
        if ls "$top"/include/{cuda.h,cudaProfiler.h,cccl,cublas_v2.h,cupti.h,cufft.h,nvrtc.h} \
            "$top"/lib64/stubs/libcuda.so &>/dev/null; then
            realpath "$top"
            return
        fi
    done
    return 1
}

# Sets $cuda, and puts its programs first on PATH.
use_cuda() {
    scripts/setup.sh build
    cuda=$(find_cuda)
    PATH=$cuda/bin:$PATH
}

# configure FOLDER [CMAKE-OPTION...]
configure() {
    local folder=$1
    shift
    use_cuda
    [[ -f $folder/build.ninja ]] ||
        cmake -S . -B "$folder" -G Ninja --log-level=WARNING \
            -DCMAKE_CUDA_COMPILER="$cuda/bin/nvcc" "$@"
}
