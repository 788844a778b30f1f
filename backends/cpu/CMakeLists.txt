# The tuned CPU backend. simd/ is compiled once for each instruction set; the rest has no ISA flags.

pkg_check_modules(SLEEF REQUIRED IMPORTED_TARGET sleef)
find_path(TENON_CBLAS_INCLUDE_DIR openblas_config.h PATH_SUFFIXES openblas-pthread openblas REQUIRED)

tenon_add_backend(cpu
    assembler.c backend.c bands.c blas.c grid.c index.c isa.c links.c machine.c map.c matmul.c
    memory.c native.c plan.c reduce.c
    named/attention.c named/convolution.c named/convolution_depthwise.c
    named/convolution_skipping.c named/convolution_strips.c
    named/divisors.c named/keys.c named/merge.c named/named.c named/normalization.c named/pooling.c
    named/random.c named/scan.c named/search.c named/softmax.c named/sort.c named/sparse.c
    named/table.c named/unique.c named/windows.c)
target_include_directories(tenon_cpu SYSTEM PRIVATE ${TENON_CBLAS_INCLUDE_DIR})
target_compile_options(tenon_cpu PRIVATE -fno-strict-aliasing)
target_compile_definitions(tenon_cpu PRIVATE CPU_SANITIZED=$<BOOL:${TENON_SANITIZE}>)
target_link_libraries(tenon_cpu PRIVATE PkgConfig::SLEEF Threads::Threads ${CMAKE_DL_LIBS} m)

# tenon_cpu_add_isa(NAME NATIVE_BYTES FLAG...) compiles simd/ into the table cpu_NAME_isa.
function(tenon_cpu_add_isa name native_bytes)
    add_library(tenon_cpu_${name} OBJECT simd/arithmetic.c simd/casts.c simd/chains.c simd/folds.c
        simd/convolution.c simd/maths.c simd/moves.c simd/panels.c simd/products.c simd/random.c
        simd/rows.c simd/sparse.c simd/table.c simd/windows.c)
    # The first two let loops with sqrt, floor or a choice be vectorised, and change no value.
    target_compile_options(tenon_cpu_${name} PRIVATE -fno-math-errno -fno-trapping-math
        -fno-strict-aliasing $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed> ${ARGN})
    target_compile_definitions(tenon_cpu_${name} PRIVATE CPU_ISA=${name}
        CPU_NATIVE_BYTES=${native_bytes} CPU_HAS_LIBMVEC=$<BOOL:${TENON_HAS_LIBMVEC}>)
    target_include_directories(tenon_cpu_${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(tenon_cpu_${name} PRIVATE PkgConfig::SLEEF)
    target_link_libraries(tenon_cpu PRIVATE tenon_cpu_${name})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
    include(CheckLibraryExists)
    check_library_exists(mvec _ZGVdN8v_tanhf "" TENON_HAS_LIBMVEC) # glibc 2.35 and later
    if(TENON_HAS_LIBMVEC)
        target_link_libraries(tenon_cpu PRIVATE mvec)
    endif()
    set(avx2_flags -mavx2 -mfma -mf16c)
    tenon_cpu_add_isa(avx2 32 ${avx2_flags} -mtune=skylake)
    tenon_cpu_add_isa(avx512 64 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl
        -mtune=skylake-avx512 -mprefer-vector-width=512)
    # The sanitizers are slow to compile, and see nothing in code that this machine cannot run.
    if(TENON_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
        file(READ /proc/cpuinfo processors)
        if(NOT processors MATCHES avx512f)
            target_compile_options(tenon_cpu_avx512 PRIVATE -fno-sanitize=all)
        endif()
    endif()
endif()
tenon_cpu_add_isa(baseline 0)
