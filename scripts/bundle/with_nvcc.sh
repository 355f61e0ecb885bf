# shellcheck shell=bash
# The part of the bundle's run that uses the node's nvcc, if it has one: a program built from the
# carried headers, and the benchmark built against NVSHMEM. They compile while other jobs run.
# shellcheck disable=SC2154 # run defines the variables

# Prints the folder of NVSHMEM_HOME, or else of NVSHMEM's wheel.
find_nvshmem() {
    local folder=${NVSHMEM_HOME:-}
    [[ -n $folder ]] || folder=$(python3 -c \
        'import nvidia.nvshmem as wheel; print(list(wheel.__path__)[0])' 2>/dev/null) || return
    [[ -e $folder/include/nvshmem.h && -e $folder/lib/libnvshmem_device.a ]] && echo "$folder"
}

# compile NAME nvcc's arguments...: in the background. It leaves NAME, or else only NAME.log.
compile() {
    timeout $((3 * each)) "$nvcc" -std=c++17 -O3 -arch="$architecture" "${@:2}" \
        -o "$scratch/$1" >"$scratch/$1.log" 2>&1 </dev/null &
    compilers+=($!)
}

start_compiling() {
    compilers=() nvshmem='' architecture=native
    nvcc=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v nvcc) || return 0
    # nvcc's default is the static runtime, which the simulator cannot replace.
    local cudart=static
    [[ $gpu == real ]] || architecture=sm_90 cudart=shared
    [[ ! headers.built_here =~ $only ]] ||
        compile ring_gpu -cudart $cudart -I "$bundle/include" "$bundle/source/examples/ring_gpu.cu" \
            -L "$runtime/lib" -lgshmem -Xlinker -rpath-link="$runtime/lib"
    if [[ bench.one_pe =~ $only ]] && nvshmem=$(find_nvshmem); then
        # Some wheels have only the library's versioned name.
        local host=("$nvshmem"/lib/libnvshmem_host.so*)
        compile nvshmem-bench -rdc=true -I "$nvshmem/include" "$bundle/source/bench/gpu/bench.cu" \
            -L "$nvshmem/lib" -lnvshmem_device -l:"${host[0]##*/}"
    fi
}

is_compiling() {
    ((${#compilers[@]})) && kill -0 "${compilers[@]}" 2>/dev/null
}

stop_compiling() {
    ! is_compiling || kill "${compilers[@]}" 2>/dev/null || true
    wait
}

# NVSHMEM's troubles are not gshmem's failures, so they are only noted.
run_nvshmem() {
    local limit status=0
    limit=$(seconds_for "$each")
    if [[ -z $nvcc ]]; then
        note "NVSHMEM was not compared: this node has no nvcc."
    elif [[ -z $nvshmem ]]; then
        note "NVSHMEM was not compared: neither NVSHMEM_HOME nor python3's packages hold it."
    elif [[ ! -x $scratch/nvshmem-bench ]]; then
        note "NVSHMEM was not compared: the benchmark did not build with $nvshmem; see log.txt."
    elif [[ $gpu != real ]]; then
        note "NVSHMEM was not compared: the benchmark was built with $nvshmem, but needs a real GPU."
    elif ((limit <= 0)); then
        note "NVSHMEM was not compared: out of time."
    else
        echo "=== NVSHMEM's benchmark" >>"$log"
        NVSHMEM_REMOTE_TRANSPORT=none LD_LIBRARY_PATH=$nvshmem/lib:${LD_LIBRARY_PATH:-} \
            "$launch" --launcher none --timeout "$limit" -- "$scratch/nvshmem-bench" \
            </dev/null >"$out/nvshmem.csv" 2>>"$log" || status=$?
        note "NVSHMEM in $nvshmem ran the same benchmark, with status $status."
    fi
}

# Waits for the compilers, so that nothing else runs while NVSHMEM is timed.
use_what_was_compiled() {
    while is_compiling && (($(seconds_for 1) > 0)); do sleep 1; done
    stop_compiling
    local file
    for file in "$scratch"/*.log; do
        [[ ! -e $file ]] || { echo "=== nvcc for $(basename "$file" .log)" && cat "$file"; } >>"$log"
    done
    if [[ ! headers.built_here =~ $only ]]; then
        :
    elif [[ -z $nvcc ]]; then
        record skipped 0 headers.built_here "no nvcc"
    elif [[ ! -x $scratch/ring_gpu ]] && (($(seconds_for 1) > 0)); then
        record FAILED 0 headers.built_here "it did not build"
    else
        job headers.built_here "$each" "$scratch" "${alone[@]}" "$scratch/ring_gpu"
    fi
    [[ ! bench.one_pe =~ $only ]] || run_nvshmem
}
