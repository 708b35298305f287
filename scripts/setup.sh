#!/usr/bin/env bash
# setup.sh [build|install|package|test|lint|fuzz]...: installs what those jobs lack, on Debian 12 or Ubuntu 24.04.
# System packages come from apt; the CUDA compiler and the Python linters go in .tools/.
source "$(dirname "$0")/common.sh"

# PACKAGE:EVIDENCE, where the evidence is a command, a whole path, or a header if it ends in .h.
build_packages=(
    gcc:gcc g++:g++ cmake:cmake ninja-build:ninja libcap2-bin:/sbin/setcap
    libjson-c-dev:json-c/json.h libcmocka-dev:cmocka.h uthash-dev:uthash.h libstb-dev:stb/stb_ds.h
    libzstd-dev:zstd.h liblz4-dev:lz4.h libyajl-dev:yajl/yajl_parse.h zlib1g-dev:zlib.h
    libopenblas-dev:openblas_config.h python3:python3 fonts-dejavu-core:/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf
)
install_packages=(help2man:help2man)
package_packages=("${install_packages[@]}" dpkg-dev:dpkg-shlibdeps file:file)
test_packages=(
    "${package_packages[@]}" pkgconf:pkg-config bash-completion:/usr/share/bash-completion/bash_completion
    openmpi-bin:mpirun.openmpi
)
lint_packages=(git:git clang-format-14:clang-format-14 clang-tidy-19:clang-tidy-19 shellcheck:shellcheck)
cuda_wheels=(
    nvidia-cuda-nvcc==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-nvvm==13.0.88
    nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85 nvidia-cuda-culibos==13.0.85
    nvidia-cuda-profiler-api==13.0.85 nvidia-cuda-nvrtc==13.0.88 nvidia-nvjitlink==13.0.88
    nvidia-cuda-cupti==13.0.85 nvidia-cublas==13.1.0.3 nvidia-cufft==12.0.0.61
)
nvml_wheel=nvidia-nvml-dev==13.0.87
python_linters=(ruff==0.17.8 mypy==2.5.0)

is_present() {
    if [[ $1 == *.h ]]; then
        [[ -e /usr/include/$1 || -e /usr/local/include/$1 || -e /usr/include/$HOSTTYPE-linux-gnu/$1 ]]
    else
        [[ $1 == /* && -e $1 ]] || command -v "$1" >/dev/null
    fi
}

apt_install() {
    if ! command -v apt-get >/dev/null; then
        say "there is no apt-get; install this system's equivalents of: $*"
        exit 1
    fi
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    say "installing $*"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

need_packages() {
    local missing=() item
    for item; do
        is_present "${item#*:}" || missing+=("${item%%:*}")
    done
    ((${#missing[@]} == 0)) || apt_install "${missing[@]}"
}

pip_install() {
    if [[ ! -x $tools/python/bin/pip ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv ca-certificates
        python3 -m venv --clear "$tools/python"
    fi
    "$tools/python/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: "$@"
}

# Programs that call the driver link against this, and load the real libcuda.so.1 when they run.
make_driver_stub() {
    local root=$1 variant
    mkdir -p "$root/lib/stubs"
    for variant in PLAIN CUDA_API_PER_THREAD_DEFAULT_STREAM __CUDA_API_VERSION_INTERNAL; do
        gcc -E -P -D"$variant" -x c "$root/include/cuda.h"
    done | tr '\n' ' ' | grep -oP '(?<!inline )\bCUresult +\Kcu\w+(?= *\()' | sort -u |
        sed 's/.*/int &(void) { return 34; }/' |
        gcc -shared -fPIC -x c - -Wl,-soname,libcuda.so.1 -o "$root/lib/stubs/libcuda.so"
}

# The wheels hold a toolkit, less the links and the stub that only a linker needs. It is put in
# place when it is whole, so that an interrupted download is not taken for a toolkit.
install_cuda() {
    local download=$tools/cuda-download library
    local root=$download/nvidia/cu13
    say "found no complete CUDA 13 toolkit; installing NVIDIA's wheels in .tools/cuda (1.4 GB)"
    rm -rf "$download" "$tools/cuda"
    pip_install --no-deps --target "$download" "${cuda_wheels[@]}"
    ln -s lib "$root/lib64"
    for library in "$root"/lib/*.so.*; do
        ln -sf "$(basename "$library")" "${library%%.so.*}.so"
    done
    make_driver_stub "$root"
    mv "$root" "$tools/cuda"
    rm -rf "$download"
}

set_up_build() {
    need_packages "${build_packages[@]}"
    find_cuda >/dev/null || install_cuda
    # NVIDIA ships this header apart from the compiler.
    if [[ ! -f $(find_cuda)/include/nvml.h && ! -f $tools/nvml/nvidia/cu13/include/nvml.h ]]; then
        say "installing $nvml_wheel in .tools/nvml"
        pip_install --no-deps --upgrade --target "$tools/nvml" "$nvml_wheel"
    fi
}

set_up_lint() {
    need_packages "${lint_packages[@]}"
    local installed=$tools/python/linters
    if [[ ! -f $installed || $(<"$installed") != "${python_linters[*]}" ]]; then
        say "installing ${python_linters[*]} in .tools/python"
        pip_install "${python_linters[@]}"
        echo "${python_linters[*]}" >"$installed"
    fi
}

set_up_fuzz() {
    need_packages clang:clang
    compgen -G "$(clang -print-resource-dir)/lib/*/libclang_rt.fuzzer*" >/dev/null ||
        apt_install libclang-rt-dev
}

for job in "${@:-build}"; do
    case $job in
    build | lint | fuzz) "set_up_$job" ;;
    install) need_packages "${install_packages[@]}" ;;
    package) need_packages "${package_packages[@]}" ;;
    test) need_packages "${test_packages[@]}" ;;
    *)
        say "unknown job \"$job\"; write build, install, package, test, lint or fuzz"
        exit 2
        ;;
    esac
done
