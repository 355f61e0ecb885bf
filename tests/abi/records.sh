#!/usr/bin/env bash
# records.sh PYTHON COMPILER LIBRARY: the checks of the ABI's records catch each kind of change.
# They run on a copy of the headers and tables.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
python=$1 compiler=$2 library=$3
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cd "$copy"
mkdir -p src tests/abi

restore() {
    cp -r "$root/include" .
    cp -r "$root/src/api" src
    cp "$root/tests/abi/layout.def" tests/abi
}

expect() {
    "$root/tests/launch/expect" "$@"
}

layout=("$python" -B src/api/abi_layout.py --compiler "$compiler")
abi=include/gshmem/abi

# refuses FILE SED-SCRIPT REGEX: neither the check nor `add` accepts that edit.
refuses() {
    restore
    sed -Ei "$2" "$1"
    expect --status 1 --expect "no longer hold" --expect "$3" -- "${layout[@]}" add
}

refuses $abi/state.h 's/bytes, features;/features, bytes;/' 'FIELD\(struct gshmemi_state, bytes,'
refuses $abi/module.h 's/char room.*/& char more[600];/' 'SIZE\(union gshmemi_state_copy,'
refuses $abi/calls.h 's/GSHMEMI_FORM_STREAM,/GSHMEMI_NEW, &/' 'VALUE\(GSHMEMI_FORM_STREAM,'
refuses $abi/lock.h 's/% 4096/% 8192/' 'MACRO\(GSHMEMI_LOCK_HOME,'
refuses src/api/routine_numbers.txt 's/^2 my_pe/2 n_pes/; s/^3 n_pes/3 my_pe/' ROUTINES

echo "A new type and a new field are appended, and renumber nothing"
restore
level=$(grep -oP 'DEVICE_FEATURES \K\d+' $abi/features.h)
sed -i 's/^float = .*/novel = float, float, float\n&/; s/^rma = /&novel /' src/api/types.ini
sed -i 's/^};/    long novel;\n};/' $abi/state.h
expect --status 1 --expect "no routine number for gshmem_novel_.*scripts/abi add" -- \
    "$python" -B src/api/generate.py build
"$python" -B src/api/routine_numbers.py
expect --status 1 --expect "scripts/abi add" --expect "gshmemi_state, novel," -- "${layout[@]}" check
expect --expect "recorded as level $((level + 1))" -- "${layout[@]}" add
expect --expect "are as recorded" -- "${layout[@]}" check
expect --expect "FEATURES $((level + 1))$" --expect "X\($((level + 1))\)$" -- cat $abi/features.h

echo "Reserved space can be used"
echo 'struct gshmemi_novel { int used, reserved[3]; };' >$abi/novel.h
expect -- "${layout[@]}" add
echo 'struct gshmemi_novel { int used, more, reserved[2]; };' >$abi/novel.h
expect --expect "^1 facts recorded" -- "${layout[@]}" add

echo "A lost routine or export is named"
cp "$root/src/api/types.ini" src/api
expect --status 1 --expect "tables have lost gshmem_novel_" -- "$python" -B src/api/generate.py build
echo 'GSHMEM_0.1 shmem_{init,novel}' >0.0.txt
expect --status 1 --expect "would lack: shmem_novel@GSHMEM_0.1$" -- \
    "$python" -B src/api/abi_exports.py check "$library" 0.0.txt
