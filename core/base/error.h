/* Helpers for reporting failures. */
#ifndef TENON_BASE_ERROR_H
#define TENON_BASE_ERROR_H

#include <tenon/status.h>

#define TN_MESSAGE_SIZE 2048
#define TN_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

tn_status tn_fail_host_memory(size_t bytes);

/* The same where the size is not known. */
#define tn_fail_memory_for(what) tn_fail(TN_ERROR_MEMORY, "out of host memory for %s", what)

/* Puts "`context`: " before the thread's message. */
tn_status tn_fail_in(tn_status status, const char *context);

/* Adds to the end of the thread's message. */
void tn_error_append(const char *format, ...) TN_PRINTF(1, 2);

/* Fails with TN_ERROR_ARGUMENT unless `given` is NULL or its `reserved` is zero. Every call that
 * takes such a struct asks, so that a field of a later version is never ignored. */
#define TN_CHECK_RESERVED(type, given) \
    tn_check_reserved((const type *){given}, offsetof(type, reserved), sizeof(type), #type)
tn_status tn_check_reserved(const void *given, size_t begin, size_t end, const char *type);

/* The static analyser sees one file at a time, and must be told that these return a failure. */
#ifdef __clang_analyzer__
static inline tn_status tn_known_status(tn_status known, tn_status returned)
{
    (void)returned;
    return known;
}
#define tn_fail(status, ...) tn_known_status(status, tn_fail(status, __VA_ARGS__))
#define tn_fail_in(status, context) tn_known_status(status, tn_fail_in(status, context))
#define tn_fail_host_memory(bytes) tn_known_status(TN_ERROR_MEMORY, tn_fail_host_memory(bytes))
#endif

#endif
