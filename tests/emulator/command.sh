#!/usr/bin/env bash
# Tests `tenon emulate`. Arguments: the tenon command, and the emulator's Criterion program.
set -euo pipefail
# shellcheck source=tests/emulator/expect.sh
source "$(dirname "$0")/expect.sh"
tenon=$1 tests=$2

expect 0 'tenon emulate --devices 2' "$tenon" emulate --help
expect 7 '' "$tenon" emulate -- sh -c 'exit 7'
expect 0 '[a b][--devices][;]' "$tenon" emulate -- printf '[%s]' 'a b' --devices ';'
expect 0 $'3\n64M\noff' "$tenon" emulate --devices 3 --memory 64M --checks off -- \
    printenv TENON_EMULATOR_DEVICES TENON_EMULATOR_MEMORY TENON_EMULATOR_CHECKS
touch "$scratch/plugin.so"
expect 0 "$scratch" "$tenon" emulate --plugin "$scratch/plugin.so" -- printenv TENON_PLUGIN_PATH
expect 0 'lib/tenon/emulator:/kept' \
    env LD_LIBRARY_PATH="/kept${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" "$tenon" emulate -- printenv LD_LIBRARY_PATH

expect 2 'no command' "$tenon" emulate
expect 2 'no-such-program' "$tenon" emulate -- no-such-program
expect 2 'colour' "$tenon" emulate --colour -- true
expect 2 'from 1 to 16' "$tenon" emulate --devices 0 -- true
expect 2 'from 1 to 16' "$tenon" emulate --devices 17 -- true
expect 2 'from 1 to 1024' "$tenon" emulate --multiprocessors 0 -- true
expect 0 $'132\non\noff' "$tenon" emulate --multiprocessors 132 --pool on --bfloat16 off -- \
    printenv TENON_EMULATOR_MULTIPROCESSORS TENON_EMULATOR_POOL TENON_EMULATOR_BFLOAT16
for size in '' 0 -1 1.5G 12X 99999999999T; do
    expect 2 "--memory is '$size'" "$tenon" emulate --memory "$size" -- true
done
expect 2 'needs the access checks' "$tenon" emulate --checks off --coalescing -- true
expect 2 "TENON_EMULATOR_SEED is 'x'" env TENON_EMULATOR_SEED=x "$tenon" emulate -- true

# A moved copy uses its own emulator, and leaves no temporary file.
root=$(dirname "$tenon")/..
moved="$scratch/moved copy"
mkdir -p "$moved/bin" "$moved/lib/tenon" "$scratch/temporary"
cp "$tenon" "$moved/bin"
cp -a "$root"/lib/libtenon.so* "$moved/lib"
expect 2 'no emulator' "$moved/bin/tenon" emulate -- true
cp -a "$root/lib/tenon/emulator" "$moved/lib/tenon"
expect 0 "$moved/lib/tenon/emulator/libcudart" "$moved/bin/tenon" emulate -- ldd "$tests"
expect 0 'Passing: 1 ' env TMPDIR="$scratch/temporary" "$moved/bin/tenon" emulate -- \
    "$tests" --color=never --filter kernel_fault/missing_barrier
expect 0 '' rmdir "$scratch/temporary"
