/* Each thread's latest failure. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#undef tn_fail
#undef tn_fail_in
#undef tn_fail_host_memory

/* Room to list every weight of a large model. */
static _Thread_local char message[16 * TN_MESSAGE_SIZE];

const char *tn_version(void)
{
    return TN_VERSION;
}

const char *tn_last_error(void)
{
    return message;
}

tn_status tn_fail(tn_status status, const char *format, ...)
{
    char text[sizeof message]; /* the arguments may point into `message` */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
    return status;
}

tn_status tn_fail_host_memory(size_t bytes)
{
    return tn_fail(TN_ERROR_MEMORY, "out of host memory: could not allocate %zu bytes", bytes);
}

tn_status tn_fail_in(tn_status status, const char *context)
{
    return tn_fail(status, "%s: %s", context, message);
}

tn_status tn_check_reserved(const void *given, size_t begin, size_t end, const char *type)
{
    uint64_t any = 0;
    for (size_t at = begin; given && at < end; at += sizeof any)
        any |= *(const uint64_t *)((const char *)given + at);
    if (!any)
        return TN_OK;
    return tn_fail(
        TN_ERROR_ARGUMENT,
        "`reserved` is not zero in the %s. Either it was made with no initialiser, or it "
        "sets a field of a later Tenon than this one, " TN_VERSION,
        type);
}

void tn_error_append(const char *format, ...)
{
    size_t used = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - used, format, arguments);
    va_end(arguments);
}
