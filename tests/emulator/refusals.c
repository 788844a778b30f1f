/* What the emulator cannot do, it names. */
#include "harness.h"

#include <cublas_v2.h>
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

TestSuite(refusal, .init = capture_reports);

static const char empty_kernel[] = "extern \"C\" __global__ void k() {}";

static cudaError_t try_load(const void *image)
{
    cudaLibrary_t library = NULL;
    return cudaLibraryLoadData(&library, image, NULL, NULL, 0, NULL, NULL, 0);
}

Test(refusal, functions_that_it_lacks)
{
    void *buffer = NULL;
    size_t size = 0;
    FAILS_WITH(cudaErrorNotSupported, cudaMallocManaged(&buffer, 8, cudaMemAttachGlobal));
    REPORTED("cudaMallocManaged of libcudart.so.");
    FAILS_WITH(cudaErrorNotSupported, cudaGetLastError());
    FAILS_WITH(CUBLAS_STATUS_NOT_SUPPORTED, cublasSscal(NULL, 0, NULL, NULL, 1));
    REPORTED("cublasSscal_v2 of libcublas.so.");
    FAILS_WITH(NVRTC_ERROR_INTERNAL_ERROR, nvrtcGetLTOIRSize(NULL, &size));
    REPORTED("nvrtcGetLTOIRSize of libnvrtc.so.");
}

/* Opens a library by its SONAME, as a program would, and calls a function that makes a handle. */
static void expect_refused(const char *soname, const char *function)
{
    Dl_info runtime;
    char folder[PATH_MAX], path[2 * PATH_MAX];
    cr_assert(dladdr(dlsym(RTLD_DEFAULT, "emulator_enter"), &runtime));
    snprintf(folder, sizeof folder, "%s", runtime.dli_fname);
    snprintf(path, sizeof path, "%s/%s", dirname(folder), soname);
    void *library = dlopen(path, RTLD_NOW), *handle = NULL;
    if (!library)
        cr_skip_test("the toolkit has no %s", soname);
    cr_assert_eq(dlopen(soname, RTLD_NOW), library);
    int (*create)(void **) = NULL;
    *(void **)&create = dlsym(library, function);
    cr_assert(create && create(&handle) != 0);
    snprintf(path, sizeof path, "%s of %s", function, soname);
    REPORTED(path);
}

#define REFUSED_LIBRARY(name, function) \
    Test(refusal, name) \
    { \
        expect_refused("lib" #name ".so", function); \
    }
REFUSED_LIBRARY(cublasLt, "cublasLtCreate")
REFUSED_LIBRARY(cudnn, "cudnnCreate")
REFUSED_LIBRARY(cufft, "cufftCreate")
REFUSED_LIBRARY(nccl, "ncclGetUniqueId")
REFUSED_LIBRARY(cuda, "cuStreamCreate")

Test(refusal, images_from_other_compilers)
{
    static const char cubin[64] = "\177ELF";
    FAILS_WITH(cudaErrorInvalidKernelImage, try_load(cubin));
    REPORTED("a CUBIN from nvcc or the real NVRTC is not emulated");
    FAILS_WITH(cudaErrorInvalidKernelImage, try_load(".version 8.0\n.target sm_90\n"));
    REPORTED("PTX");
}

#define UNASSEMBLED "#define TENON_EMULATOR_SKIP_ASSEMBLER\n"
#define KERNEL(body) "extern \"C\" __global__ void k(int *x) {" body "}"
#define BAD_PTX KERNEL("\n#ifndef TENON_EMULATOR_HOST\nasm volatile(\"frob;\");\n#endif\n")

Test(refusal, a_source_that_skips_the_assembler_escapes_only_its_word_on_inline_ptx)
{
    char *cubin = NULL;
    FAILS_WITH(NVRTC_ERROR_COMPILATION, try_compile(BAD_PTX, NULL, &cubin));
    SUCCEEDS(try_compile(UNASSEMBLED BAD_PTX, NULL, &cubin));
    FAILS_WITH(NVRTC_ERROR_COMPILATION,
               try_compile(UNASSEMBLED KERNEL("*x = absent;"), NULL, &cubin));
    REPORTED("\"absent\" is undefined");
    FAILS_WITH(NVRTC_ERROR_COMPILATION,
               try_compile(UNASSEMBLED KERNEL("__shared__ int s[12289]; s[*x] = 1; *x = s[x[1]];"),
                           NULL, &cubin));
    REPORTED("too much shared data");
    FAILS_WITH(NVRTC_ERROR_COMPILATION,
               try_compile(UNASSEMBLED "__device__ int f();" KERNEL("*x = f();"), NULL, &cubin));
    REPORTED("Unresolved extern function");
}

Test(refusal, a_damaged_image)
{
    char *cubin = NULL;
    SUCCEEDS(try_compile(empty_kernel, NULL, &cubin));
    SUCCEEDS(try_load(cubin));
    cubin[1000] ^= 1;
    FAILS_WITH(cudaErrorInvalidKernelImage, try_load(cubin));
    REPORTED("damaged");
}

Test(refusal, inline_ptx_without_a_twin)
{
#define WITH_PTX(condition) \
    "extern \"C\" __global__ void k(const float *, float *p) {\n#if " condition \
    "\n*p = 3;\n#else\n" \
    "asm(\"mov.f32 %0, 2.0;\" : \"=f\"(*p));\n#endif\n}"
    char *cubin = NULL;
    subject_call call = call_over(1);
    SUCCEEDS(try_compile(WITH_PTX("defined TENON_EMULATOR_HOST"), NULL, &cubin));
    SUCCEEDS(launch(load(cubin, "k"), call));
    cr_assert_eq(read_float(call.out), 3);
    NOTHING_REPORTED();
    FAILS_WITH(NVRTC_ERROR_COMPILATION, try_compile(WITH_PTX("0"), NULL, &cubin));
    REPORTED("cannot compile this kernel for the host. Inline PTX");
}

Test(refusal, source_that_only_the_host_compiler_accepts)
{
    char *cubin = NULL;
    FAILS_WITH(NVRTC_ERROR_COMPILATION,
               try_compile("extern \"C\" __global__ int k() { return 1; }", NULL, &cubin));
    REPORTED("subject.cu(1): error");
}

Test(refusal, a_missing_host_compiler)
{
    char *cubin = NULL;
    setenv("PATH", "/nonexistent", 1);
    unsetenv("TENON_EMULATOR_CXX");
    FAILS_WITH(NVRTC_ERROR_COMPILATION, try_compile(empty_kernel, NULL, &cubin));
    REPORTED("cannot run g++");
}

Test(refusal, a_missing_real_nvrtc)
{
    char *cubin = NULL;
    setenv("TENON_EMULATOR_NVRTC", "/nonexistent/libnvrtc.so", 1);
    FAILS_WITH(NVRTC_ERROR_INTERNAL_ERROR, try_compile(empty_kernel, NULL, &cubin));
    REPORTED("which is not the real NVRTC");
}

Test(refusal, a_header_name_that_leaves_the_temporary_folder)
{
    const char *header = "", *name = "../outside.h";
    nvrtcProgram program = NULL;
    SUCCEEDS(nvrtcCreateProgram(&program, empty_kernel, NULL, 1, &header, &name));
    FAILS_WITH(NVRTC_ERROR_COMPILATION, nvrtcCompileProgram(program, 0, NULL));
    REPORTED("the header name '../outside.h' is refused");
    SUCCEEDS(nvrtcDestroyProgram(&program));
}

Test(refusal, a_bad_setting)
{
    int count = 0;
    setenv("TENON_EMULATOR_MEMORY", "lots", 1);
    FAILS_WITH(cudaErrorInitializationError, cudaGetDeviceCount(&count));
    REPORTED("TENON_EMULATOR_MEMORY is 'lots'");
}
