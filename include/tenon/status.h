/* Linkage, the version, and how failures are reported. */
#ifndef TENON_STATUS_H
#define TENON_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The version of these headers. */
#define TN_VERSION "0.1.0"

/* These two mark a symbol as exported, and a function as taking a printf format. */
#define TN_API __attribute__((visibility("default")))
#define TN_PRINTF(text, first) __attribute__((format(printf, text, first)))

/* These two give C linkage in C++. */
/* clang-format off */
#ifdef __cplusplus
#define TN_BEGIN_DECLS extern "C" {
#define TN_END_DECLS }
#else
#define TN_BEGIN_DECLS
#define TN_END_DECLS
#endif
/* clang-format on */

TN_BEGIN_DECLS

/* TN_OK is 0, so any failure is true. Later versions may add kinds. */
typedef enum tn_status {
    TN_OK = 0,
    TN_ERROR_ARGUMENT, /* a value that the call cannot take */
    TN_ERROR_SHAPE,
    TN_ERROR_DTYPE,
    TN_ERROR_INDEX, /* an index or an axis out of range */
    TN_ERROR_MEMORY,
    TN_ERROR_DEVICE, /* no such device, operands on two devices, or a fault in one */
    TN_ERROR_PLUGIN,
    TN_ERROR_AUTOGRAD,
    TN_ERROR_CHECK, /* the checker found a wrong result */
    TN_ERROR_FILE,
    TN_ERROR_UNSUPPORTED, /* also how a backend or a kernel declines */
} tn_status;

/* The version of the library that is loaded. */
TN_API const char *tn_version(void);

/* The message of the call that has just failed on this thread; never NULL. A later call may replace
 * it even if that succeeds, as when it tries several devices. An error tensor keeps its own. */
TN_API const char *tn_last_error(void);

/* Sets this thread's message and returns `status`. The arguments may include tn_last_error(). */
TN_API tn_status tn_fail(tn_status status, const char *format, ...) TN_PRINTF(2, 3);

TN_END_DECLS

#endif
