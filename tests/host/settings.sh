#!/usr/bin/env bash
# settings.sh LIFECYCLE: the standard's environment variables, on a job of one PE.
set -euo pipefail

program=$1
expect=$(dirname "$0")/../launch/expect
unset "${!SHMEM_@}" "${!SMA_@}"

# check OPTION... -- VARIABLE=VALUE...
check() {
    local options=()
    while [[ $1 != -- ]]; do
        options+=("$1")
        shift
    done
    shift
    echo "with $*"
    "$expect" "${options[@]}" -- env TEST_HEAP_BYTES=8 "$@" "$program" the_heap_has_its_set_size
}

# size_is BYTES VARIABLE=VALUE...: SHMEM_INFO shows that size, and a block of it can be had.
size_is() {
    check --expect "SHMEM_SYMMETRIC_SIZE +$1 " -- SHMEM_INFO=1 TEST_HEAP_BYTES="$1" "${@:2}"
}

while IFS='|' read -r text bytes; do
    size_is "$bytes" SHMEM_SYMMETRIC_SIZE="$text"
done <<'END'
0|0
1000001|1000001
64k|65536
20kk|20480
20m|20971520
3.1M|3250586
.5m|524288
1.5G|1610612736
2GB|2147483648
512MiB|536870912
  8M  |8388608
0.0001t|109951163
END

size_is 3145728 SMA_SYMMETRIC_SIZE=3M
size_is 4194304 SHMEM_SYMMETRIC_HEAP_SIZE=4M
size_is 5242880 SMA_SYMMETRIC_SIZE=3M SHMEM_SYMMETRIC_SIZE=5M

for prefix in SHMEM SMA; do
    for text in lots -1M 12x M 1..5G nan 99999999999T; do
        check --status nonzero --expect "^gshmem: .*${prefix}_SYMMETRIC_SIZE.*$text" -- \
            "${prefix}_SYMMETRIC_SIZE=$text"
    done
    check --expect 'gshmem.* [0-9]+\.[0-9]+' --reject SHMEM_DEBUG -- "${prefix}_VERSION="
    check --expect SHMEM_VERSION --expect SHMEM_DEBUG --expect SHMEM_INFO -- "${prefix}_INFO=0"
    check --expect '^gshmem: ' -- "${prefix}_DEBUG=1"
done

check --reject gshmem -- TEST_NOTHING_SET=1
check --status nonzero --expect 'GSHMEM_P2P.*maybe' -- GSHMEM_P2P=maybe

while read -r typed meant; do
    check --expect "$typed is not a setting; did you mean ${meant}[?]" -- "$typed=1"
done <<'END'
GSHMEM_TIMOUT GSHMEM_TIMEOUT
SHMEM_TIMEOUT GSHMEM_TIMEOUT
GSHMEN_TIME_OUT GSHMEM_TIMEOUT
SHMEM_SYMETRIC_SIZE SHMEM_SYMMETRIC_SIZE
SMA_SYMMETRIC_SZIE SHMEM_SYMMETRIC_SIZE
SHMEM_SYMETRIC_HEAP_SIZE SHMEM_SYMMETRIC_SIZE
SHMEM_HEAP_SIZE SHMEM_SYMMETRIC_SIZE
GSHMEM_SYMMETRIC_SIZE SHMEM_SYMMETRIC_SIZE
GSHMEM_DEBUG SHMEM_DEBUG
SHEMM_DEBUG SHMEM_DEBUG
shmem_info SHMEM_INFO
END
# Other libraries' variables.
check --reject gshmem -- SHMEM_HOME=/opt SHMEM_OFI_PROVIDER=tcp SHMEM_COLL_RADIX=4 OSHMEM_CC=gcc \
    SHMEM_BARRIER_ALGORITHM=tree SHMEM_TEAMS_MAX=9 NVSHMEM_VERSION=3 MEM_CHECK=1 GSHMEM_ROOT=/opt
