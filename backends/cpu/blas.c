/* Matrix products by OpenBLAS, which is opened when one first needs it. */
#include "blas.h"

#include <cblas.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libopenblas.so.0"
/* The wheel and the tarball carry a copy, which nothing else in the process shares. */
#define CARRIED_LIBRARY "libopenblas-tenon.so.0"

static struct {
    pthread_mutex_t opening;
    atomic_bool is_open;
    __typeof__(cblas_sgemm) *sgemm;
    __typeof__(cblas_dgemm) *dgemm;
    unsigned caller_limit;
    sem_t callers;
} blas = {.opening = PTHREAD_MUTEX_INITIALIZER};

#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

/* A serial build gives wrong products to two callers at once. The others keep buffers for as many
 * as they were built for. */
static unsigned find_caller_limit(void *library)
{
    static const char key[] = "MAX_THREADS=";
    __typeof__(openblas_get_parallel) *get_parallel = FIND(library, openblas_get_parallel);
    __typeof__(openblas_get_config) *get_config = FIND(library, openblas_get_config);
    if (!get_parallel || !get_config || get_parallel() == 0)
        return 1;
    const char *limit = strstr(get_config(), key);
    return limit ? (unsigned)cpu_greatest(strtol(limit + strlen(key), NULL, 10), 1) : 1;
}

/* A child of fork has none of the threads that were opening it, or calling it. */
static void forget_other_threads(void)
{
    pthread_mutex_init(&blas.opening, NULL);
    sem_init(&blas.callers, 0, blas.caller_limit);
}

__attribute__((constructor)) static void watch_for_fork(void)
{
    pthread_atfork(NULL, NULL, forget_other_threads);
}

static tn_status fail_to_open(const char *reason)
{
    return tn_fail(TN_ERROR_DEVICE,
                   "cpu: this matrix product needs OpenBLAS, which cannot be opened (%s); install "
                   "its pthread build, on Debian libopenblas0-pthread",
                   reason);
}

static tn_status open_library(void)
{
    void *library = dlopen(CARRIED_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    const bool shared_with_host = !library && dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD);
    errno = 0;
    if (!library)
        library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library && errno == ENOMEM)
        return tn_fail(TN_ERROR_MEMORY, "cpu: out of host memory to open OpenBLAS (%s)", dlerror());
    if (!library)
        return fail_to_open(dlerror());
    blas.sgemm = FIND(library, cblas_sgemm);
    blas.dgemm = FIND(library, cblas_dgemm);
    __typeof__(openblas_set_num_threads) *set_threads = FIND(library, openblas_set_num_threads);
    if (!blas.sgemm || !blas.dgemm || !set_threads)
        return fail_to_open(LIBRARY " lacks some of its functions");
    set_threads(1);

    /* Loading started threads that spin before they sleep. They start again if anyone asks for
     * more than one. Those of a library that the host loaded may be at work, and are left alone. */
    int (*stop_threads)(void) = (int (*)(void))dlsym(library, "blas_thread_shutdown_");
    if (stop_threads && !shared_with_host)
        stop_threads();

    blas.caller_limit = find_caller_limit(library);
    sem_init(&blas.callers, 0, blas.caller_limit);
    atomic_store(&blas.is_open, true);
    return TN_OK;
}

/* A failure is not kept: it may have been a shortage of memory or of file descriptors. */
tn_status cpu_blas_open(void)
{
    if (atomic_load(&blas.is_open))
        return TN_OK;
    pthread_mutex_lock(&blas.opening);
    tn_status status = atomic_load(&blas.is_open) ? TN_OK : open_library();
    pthread_mutex_unlock(&blas.opening);
    return status;
}

/* BLAS's leading dimension if the rows are contiguous and do not overlap, and otherwise 0. */
static blasint leading_dimension(cpu_view view, int64_t rows, int64_t columns)
{
    int64_t stride = rows == 1 ? columns : view.row_stride;
    bool fits = stride >= columns && stride <= INT32_MAX;
    return fits && (view.column_stride == 1 || columns == 1) ? (blasint)stride : 0;
}

typedef struct blas_layout {
    enum CBLAS_TRANSPOSE transpose;
    blasint leading;
} blas_layout;

static blas_layout layout_of(cpu_view view, int64_t rows, int64_t columns)
{
    blasint leading = leading_dimension(view, rows, columns);
    if (leading)
        return (blas_layout){CblasNoTrans, leading};
    const int64_t transposed_rows = columns, transposed_columns = rows;
    return (blas_layout){
        CblasTrans, leading_dimension(cpu_transposed(view), transposed_rows, transposed_columns)};
}

bool cpu_blas_accepts(cpu_view view, int64_t rows, int64_t columns)
{
    return layout_of(view, rows, columns).leading != 0;
}

#define DEFINE_PRODUCT(T, gemm) \
    void cpu_blas_##T##_product(const cpu_product *product) \
    { \
        blas_layout left = layout_of(product->left, product->rows, product->depth); \
        blas_layout right = layout_of(product->right, product->depth, product->columns); \
        while (sem_wait(&blas.callers) != 0) \
            ; /* a signal came */ \
        blas.gemm(CblasRowMajor, left.transpose, right.transpose, (blasint)product->rows, \
                  (blasint)product->columns, (blasint)product->depth, 1, \
                  (const T *)product->left.data, left.leading, (const T *)product->right.data, \
                  right.leading, product->accumulate, (T *)product->sums.data, \
                  leading_dimension(product->sums, product->rows, product->columns)); \
        sem_post(&blas.callers); \
    }

DEFINE_PRODUCT(float, sgemm)
DEFINE_PRODUCT(double, dgemm)
