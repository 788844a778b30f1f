/* Process-wide settings, the log and the thread pool. */
#ifndef TENON_SETTINGS_H
#define TENON_SETTINGS_H

#include <tenon/status.h>

TN_BEGIN_DECLS

/* The value of a variable such as "TENON_CPU_ISA": what tn_set_setting gave it, else what the
 * environment held when it was first asked for. Blanks around it are dropped. NULL if it is unset
 * or empty. The text lives as long as the process. */
TN_API const char *tn_setting(const char *name);

/* Overrides a variable for Tenon, and leaves the environment alone. Most are read once, so call
 * this before the first tensor is made. tn_select_backend, tn_check_against and
 * tn_set_thread_count take effect at any time. */
TN_API tn_status tn_set_setting(const char *name, const char *value);

/* Each level includes those before it. */
typedef enum tn_log_level { TN_LOG_ERROR = 1, TN_LOG_WARN, TN_LOG_INFO, TN_LOG_DEBUG } tn_log_level;

/* Writes one line to standard error if TENON_LOG (off, error, warn, info or debug; warn by
 * default) includes `level`. */
TN_API void tn_log_message(tn_log_level level, const char *format, ...) TN_PRINTF(2, 3);

/* The most that a parallel loop may use. */
#define TN_MAX_THREADS 256

/* Threads that share a parallel loop, the caller among them: tn_set_thread_count, else
 * TENON_THREADS, else what CPU affinity and the cgroup quota allow. */
TN_API int tn_thread_count(void);

/* 1 to TN_MAX_THREADS, or 0 for the default. */
TN_API tn_status tn_set_thread_count(int count);

/* Calls task(context, i) once for each i in [0, count), on the pool's threads and the caller's,
 * and returns when all are done. Each thread starts on its own run of neighbouring tasks, the same
 * from call to call, and then helps the others. A loop inside a task, or beside another thread's
 * loop, runs on its caller alone. Cut work by shape, never by thread count, and the result will
 * not depend on it. Pool threads have the default floating-point mode and stacks of 8 MiB. */
TN_API void tn_parallel_for(int64_t count, void (*task)(void *context, int64_t index),
                            void *context);

TN_END_DECLS

#endif
