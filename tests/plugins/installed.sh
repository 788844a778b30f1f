#!/usr/bin/env bash
# Usage: installed.sh SOURCE BUILD HAVE-CUDA DATA
# What an outsider does: installs Tenon, moves it, and from an empty folder writes, builds and checks
# an op and a backend. With TENON_TEST_HUGE it also checks every op, and builds Tenon as a subproject.
set -euo pipefail

source=$1 build=$2 have_cuda=$3 data=$4
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset TENON_PLUGIN_PATH TENON_CHECK LD_LIBRARY_PATH
export TENON_BACKEND=cpu TENON_CACHE_DIR=$scratch/cache

# expect STATUS TEXT COMMAND...: the command exits with that status, and prints that text.
expect() {
    local status=0 output
    output=$("${@:3}" 2>&1) || status=$?
    if [[ $status != "$1" || $output != *"$2"* ]]; then
        printf '%s\ngave status %s, where %s and "%s" were expected:\n%s\n' \
            "${*:3}" "$status" "$1" "$2" "$output" >&2
        exit 1
    fi
}

expect 0 Installing cmake --install "$build" --prefix "$scratch/first"
prefix="$scratch/moved here"
mv "$scratch/first" "$prefix"
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
tenon=$prefix/bin/tenon
expect 0 "$prefix/lib/tenon/swiglu.so" "$tenon" info
expect 1 "" grep -rlF -e "$source" -e "$scratch/first" "$prefix/lib/cmake" "$prefix/lib/pkgconfig"
mkdir "$scratch/empty"
cd "$scratch/empty"

# one_line COMPILER...: builds op.c into line.so. pkg-config escapes the blank in the prefix.
one_line() {
    eval "expect 0 '' $* -O2 -shared -fPIC op.c $(pkg-config --cflags --libs tenon) -o line.so"
}

scaffold() {
    expect 0 "cd $2" "$tenon" new "$1" "$2"
    cd "$2"
    expect 0 "" cmake -B build
    expect 0 "" cmake --build build
}

check_op=(check --op test.example --backend)

# CMake keeps the name `test` for itself, and a user's plugin may have it all the same.
scaffold op test
expect 0 "named kernels: cpu" "$tenon" ops test.example --plugin build/test.so
expect 0 0.380797 "$tenon" eval test.example 0.5 --alpha 2 --plugin build/test.so # 0.5 tanh 1
expect 0 "named kernel" "$tenon" "${check_op[@]}" cpu --require-kernel --plugin build/test.so
expect 0 " 0 failed" "$tenon" "${check_op[@]}" cpu --suite grads --plugin build/test.so
for compiler in "cc -Wall -Wextra -Werror" "c++ -x c++ -Wall -Werror"; do
    one_line "$compiler"
    expect 0 "named kernel" "$tenon" "${check_op[@]}" cpu --require-kernel --plugin line.so
done

# The one formula is wrong everywhere, so only finite differences can tell.
cp op.c right.c
sed -i 's/tn_add(t, tn_multiply/tn_subtract(t, tn_multiply/; s/(t + u \*/(t - u */' op.c
one_line cc
expect 1 "finite differences" "$tenon" "${check_op[@]}" cpu --suite grads --plugin line.so
# A wrong backward kernel is caught through the forward op.
sed 's/(t + u \*/(t - u */' right.c >op.c
one_line cc
expect 1 "test.example_backward" "$tenon" "${check_op[@]}" cpu --plugin line.so
mv right.c op.c

if [[ $have_cuda == 1 ]]; then
    on_cuda=("$tenon" emulate -- env TENON_BACKEND=cuda TENON_FALLBACK=error)
    # Each case costs compiles, so one is run: contiguous float32, forward and backward.
    check_cuda=("${on_cuda[@]}" "$tenon" "${check_op[@]}" cuda --case 0 --plugin build/test.so)
    expect 0 "" cmake --build build
    expect 0 "named kernel" "${check_cuda[@]}" --require-kernel
    sed -i 's/tanhf(p.alpha \* p.x\[i\])/tanhf(p.x[i])/' kernels.cu
    expect 0 "" cmake --build build
    expect 2 "test.example: cuda:0 differs from ref:0" "${on_cuda[@]}" TENON_CHECK=ref \
        "$tenon" eval test.example 0.5 --alpha 2 --plugin build/test.so
    expect 1 "a named kernel" "${check_cuda[@]}"
fi

cd ..
scaffold backend toy
lines=$(cat CMakeLists.txt README.md ./*.[ch] | wc -l)
expect 0 "" test "$lines" -lt 400
expect 0 " 0 failed" "$tenon" check --plugin build/toy.so --backend toy --op relu
expect 0 " 0 failed" "$tenon" "${check_op[@]}" toy --plugin build/toy.so --plugin ../test/build/test.so
if [[ -n ${TENON_TEST_HUGE-} ]]; then
    expect 0 " 0 failed" "$tenon" check --plugin build/toy.so --backend toy
fi

# Five steps of the example give the losses that cpu gives.
losses() {
    TENON_PLUGIN_PATH=build TENON_BACKEND=$1 "$build/bin/fashion_mnist" --data "$data" --width 4 \
        --steps 5 --trace |
        sed -n 's/^step [0-9]* *loss \([0-9.]*\).*/\1/p'
}
paste <(losses cpu) <(losses toy) >both.txt
# shellcheck disable=SC2016 # the fields are awk's
expect 0 "5 agree" awk '{ n += NF == 2 && ($1 - $2) ^ 2 < 1e-8 } END { print n, "agree" }' both.txt

# A program and a plugin, by find_package and with Tenon's source as a part of the project.
cd ..
mkdir program
cat >program/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.22)
project(program LANGUAGES C)
if(DEFINED SOURCE)
    include(FetchContent)
    FetchContent_Declare(Tenon SOURCE_DIR "${SOURCE}")
    FetchContent_MakeAvailable(Tenon)
else()
    find_package(Tenon 0.1 REQUIRED)
endif()
add_executable(program main.c)
target_link_libraries(program PRIVATE Tenon::tenon)
tenon_add_plugin(ops ../test/op.c ../test/parameters.h ../test/kernels.cu)
END
cat >program/main.c <<'END'
#include <tenon/tenon.h>
int main(void)
{
    tn_tensor *x = tn_scalar(100);
    double y = 0;
    return tn_plugin_load("./ops.so") || tn_item(tn_call("test.example", &x, 1, NULL), &y) || y != 100;
}
END
build_and_run() {
    expect 0 "" cmake --build "$1" --target program ops
    (cd "$1" && expect 0 "" ./program)
}
expect 0 "" cmake -G Ninja -S program -B found "-DCMAKE_PREFIX_PATH=$prefix"
build_and_run found
expect 0 "" cmake -G Ninja -S program -B fetched "-DSOURCE=$source" -DTENON_CUDA=OFF
expect 0 tenon/cpu.so ninja -C fetched -t commands program
if [[ -n ${TENON_TEST_HUGE-} ]]; then
    build_and_run fetched
fi
