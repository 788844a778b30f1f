/* Finds NVIDIA's libraries and fills in the table of their functions. */
#include "libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cuda_functions nvidia;

typedef struct symbol {
    const char *name;
    void *slot;
} symbol;

/* The headers rename some functions by macro, so a name is expanded before it is quoted. */
#define QUOTED(name) #name
#define EXPANDED(name) QUOTED(name)
#define SYMBOL(name) {EXPANDED(name), &nvidia.name},

static const symbol driver_symbols[] = {CUDA_DRIVER_FUNCTIONS(SYMBOL){0}};
static const symbol runtime_symbols[] = {CUDA_RUNTIME_FUNCTIONS(SYMBOL){0}};
static const symbol nvrtc_symbols[] = {CUDA_NVRTC_FUNCTIONS(SYMBOL){0}};
static const symbol blas_symbols[] = {CUDA_BLAS_FUNCTIONS(SYMBOL){0}};

static struct library {
    const char *stem;
    int major;
    const symbol *symbols;
    void *handle;
} libraries[] = {
    [CUDA_DRIVER] = {"cuda", 1, driver_symbols, NULL},
    [CUDA_RUNTIME] = {"cudart", CUDART_VERSION / 1000, runtime_symbols, NULL},
    [CUDA_NVRTC] = {"nvrtc", CUDART_VERSION / 1000, nvrtc_symbols, NULL},
    [CUDA_BLAS] = {"cublas", CUBLAS_VER_MAJOR, blas_symbols, NULL},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *open_in(const char *root, const char *folder, const char *soname)
{
    char path[PATH_MAX];
    if (!root || root[0] != '/' ||
        snprintf(path, sizeof path, "%s%s/%s", root, folder, soname) >= (int)sizeof path)
        return NULL;
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static void *open_in_toolkit(const char *soname)
{
    const char *home = secure_getenv("CUDA_HOME");
    void *handle = open_in(home, "/lib64", soname);
    if (!handle)
        handle = open_in(home, "/lib", soname);
    return handle ? handle : open_in(TENON_CUDA_LIBRARY_DIR, "", soname);
}

/* NVRTC opens this library by its bare name, which fails unless the loader knows the toolkit's
 * folder or the library is open already. */
static void open_builtins_beside(void *nvrtc)
{
    char folder[PATH_MAX], soname[48];
    int major = 0, minor = 0;
    if (dlinfo(nvrtc, RTLD_DI_ORIGIN, folder) != 0 ||
        nvidia.nvrtcVersion(&major, &minor) != NVRTC_SUCCESS)
        return;
    snprintf(soname, sizeof soname, "libnvrtc-builtins.so.%d.%d", major, minor);
    open_in(folder, "", soname);
}

static tn_status open_library(struct library *library)
{
    char soname[32];
    snprintf(soname, sizeof soname, "lib%s.so.%d", library->stem, library->major);
    void *handle = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        char reason[256];
        snprintf(reason, sizeof reason, "%s", dlerror());
        if (library == &libraries[CUDA_DRIVER])
            return tn_fail(TN_ERROR_DEVICE, "no NVIDIA driver is installed (%s)", reason);
        handle = open_in_toolkit(soname);
        if (!handle)
            return tn_fail(TN_ERROR_DEVICE,
                           "%s; install the CUDA %d toolkit, or set CUDA_HOME to it", reason,
                           CUDART_VERSION / 1000);
    }
    for (const symbol *each = library->symbols; each->name; each++) {
        void *function = dlsym(handle, each->name);
        if (!function)
            return tn_fail(TN_ERROR_DEVICE, "%s has no %s; CUDA 12.8 or later is needed", soname,
                           each->name);
        memcpy(each->slot, &function, sizeof function);
    }
    if (library == &libraries[CUDA_NVRTC])
        open_builtins_beside(handle);
    library->handle = handle;
    return TN_OK;
}

static void renew_lock(void)
{
    pthread_mutex_init(&lock, NULL);
}

/* Even where there is no driver, a child of fork may look for one. */
__attribute__((constructor)) static void watch_for_fork(void)
{
    pthread_atfork(NULL, NULL, renew_lock);
}

tn_status cuda_need(cuda_library library)
{
    pthread_mutex_lock(&lock);
    tn_status status = libraries[library].handle ? TN_OK : open_library(&libraries[library]);
    pthread_mutex_unlock(&lock);
    return status;
}

bool cuda_is_emulated(void)
{
    return dlsym(libraries[CUDA_DRIVER].handle, "tenon_emulator_version") != NULL;
}

bool cuda_wants_exact_buffers(void)
{
    bool (*asks)(void) = NULL;
    void *found = dlsym(libraries[CUDA_DRIVER].handle, "tenon_emulator_wants_exact_buffers");
    memcpy(&asks, &found, sizeof found);
    return asks && asks();
}
