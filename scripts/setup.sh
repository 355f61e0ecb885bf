# shellcheck shell=bash
# Set-up that the scripts share: finding or installing what they need, and building.
# System packages come from apt; everything else goes to .deps/ in the checkout.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
deps=$root/.deps
build=$(realpath -m "${GSHMEM_BUILD_DIR:-$root/build}")
cores=${GSHMEM_JOBS:-$(nproc)}

# shellcheck source=tests/launch/machine.sh
source "$root/tests/launch/machine.sh"

say() {
    echo "== $*"
}

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

has() {
    PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null
}

# has_library MODULE HEADER [PREFIX]
has_library() {
    [[ -n ${3:-} && -e $3/include/$2 ]] || pkg-config --exists "$1" 2>/dev/null ||
        "${CC:-cc}" -E -include "$2" -x c /dev/null >/dev/null 2>&1
}

# Succeeds if this machine has what the Debian package $1 gives, wherever it came from.
# Sets `meaning` to a name for it that holds on any system.
is_present() {
    meaning=$1
    case $1 in
    gcc) meaning="a C compiler" && has "${CC:-cc}" ;;
    g++) meaning="a C++ compiler" && has "${CXX:-c++}" ;;
    libc6-dev) meaning="the C library's headers" && has_library libc stdio.h ;;
    ninja-build) meaning="Ninja" && has ninja ;;
    iproute2) has ip ;;
    xz-utils) meaning=xz && has xz ;;
    binutils) has readelf ;;
    gcc-aarch64-linux-gnu) has aarch64-linux-gnu-gcc ;;
    libc6-dev-arm64-cross) aarch64-linux-gnu-gcc -E -include stdio.h -x c /dev/null &>/dev/null ;;
    lld) has ld.lld ;;
    man-db) has man ;;
    tcl) has tclsh ;;
    qemu-system-x86) has qemu-system-x86_64 ;;
    qemu-user) has qemu-aarch64 ;;
    busybox-static) has busybox && ! ldd "$(command -v busybox)" &>/dev/null ;;
    kmod) has depmod ;;
    ibverbs-providers) meaning="the verbs provider for soft-RoCE" && [[ -e /etc/libibverbs.d/rxe.driver ]] ;;
    libclang-rt-dev)
        meaning="clang's libFuzzer"
        [[ -e $(clang -print-file-name="libclang_rt.fuzzer-$(uname -m).a" 2>/dev/null) ]]
        ;;
    python3-dev)
        meaning="Python's headers"
        [[ -e $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]]
        ;;
    python3-venv) meaning="Python's venv" && python3 -c 'import ensurepip' 2>/dev/null ;;
    libpmix-dev) meaning="PMIx with headers" && has_library pmix pmix.h "${PMIX_ROOT:-}" ;;
    libucx-dev) meaning="UCX with headers" && has_library ucx ucp/api/ucp.h "${UCX_ROOT:-}" ;;
    liblz4-dev) meaning="LZ4 with headers" && has_library liblz4 lz4.h ;;
    libzstd-dev) meaning="zstd with headers" && has_library libzstd zstd.h ;;
    libopenmpi-dev) meaning="MPI with headers" && mpicc -E -include mpi.h -x c /dev/null &>/dev/null ;;
    openmpi-bin) meaning="Open MPI's oshrun" && find_launcher oshrun >/dev/null ;;
    *) has "$1" ;;
    esac
}

# Installs those of the named Debian packages that are missing, or says what they are.
need() {
    local package meaning packages=() meanings='' elevate=()
    for package; do
        is_present "$package" || { packages+=("$package") && meanings+=", $meaning"; }
    done
    ((${#packages[@]})) || return 0

    has apt-get || fail "please install ${meanings#, } (on Debian: ${packages[*]})"
    if ((EUID != 0)); then
        has sudo || fail "please run as root: apt-get install ${packages[*]}"
        elevate=(sudo)
    fi
    say "Installing ${packages[*]}"
    "${elevate[@]}" apt-get update -qq
    "${elevate[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${packages[@]}" >/dev/null
    for package in "${packages[@]}"; do
        is_present "$package" || fail "$package is installed, but $meaning is still missing"
    done
}

need_build_tools() {
    need gcc g++ libc6-dev cmake make ninja-build pkg-config python3 libpmix-dev libucx-dev \
        libzstd-dev liblz4-dev openmpi-bin iproute2
}

# Runs pip in .deps/venv.
pip_install() {
    if [[ ! -x $deps/venv/bin/pip ]]; then
        need python3 python3-venv
        python3 -m venv "$deps/venv"
    fi
    "$deps/venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}

# For building and testing the Python package. Sets `with_python` to the options that do so.
need_python_packages() {
    # shellcheck disable=SC2034 # for the caller
    with_python=(-DGSHMEM_PYTHON=ON -DPython_EXECUTABLE="$deps/venv/bin/python")
    need python3-dev
    "$deps/venv/bin/python" -c 'import cuda.core, mpi4py, nanobind, numpy, pytest' 2>/dev/null ||
        pip_install 'nanobind>=2.10,<3' numpy pytest mpi4py 'cuda-core==1.3.*' 'cuda-bindings==13.5.*'
}

need_sphinx() {
    "$deps/venv/bin/python" -c 'import furo, myst_parser' 2>/dev/null ||
        pip_install sphinx myst-parser furo
}

# Puts nvcc on PATH if there is one.
find_nvcc() {
    local folder
    has "${CUDACXX:-nvcc}" && return
    for folder in "${CUDA_HOME:-/usr/local/cuda}" /opt/cuda "$deps/cuda/nvidia/cu13"; do
        if [[ -x $folder/bin/nvcc ]]; then
            PATH=$folder/bin:$PATH
            return
        fi
    done
    return 1
}

need_nvcc() {
    find_nvcc && return
    say "Installing NVIDIA's CUDA compiler to .deps/cuda (270 MB)"
    pip_install --upgrade --target "$deps/cuda" 'cuda-toolkit[nvcc,cudart,cccl]==13.0.*'
    # Wheels cannot hold links, and nvcc and CMake look for these names.
    ln -sfn lib "$deps/cuda/nvidia/cu13/lib64"
    ln -sfn libcudart.so.13 "$deps/cuda/nvidia/cu13/lib/libcudart.so"
    find_nvcc || fail "installing nvcc failed"
}

want_prterun() {
    find_launcher prterun >/dev/null && return
    if has micromamba; then
        say "Installing prterun to .deps/openmpi"
        micromamba create --quiet --yes --prefix "$deps/openmpi" \
            --override-channels --channel conda-forge 'openmpi=5.0' ucc
    else
        say "No prterun, and no micromamba to install it: its tests will show as skipped"
    fi
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

configure() {
    say "Configuring $build"
    CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} quietly cmake -S "$root" -B "$build" "$@"
}

compile() {
    say "Building $*"
    cmake --build "$build" --parallel "$cores" --target "$@"
}

run_tests() {
    ctest --test-dir "$build" --parallel "$cores" --output-on-failure --no-tests=error "$@"
}
