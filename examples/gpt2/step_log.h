/* A CSV file whose rows start with a step, and which a resumed run carries on. */
#ifndef GPT2_STEP_LOG_H
#define GPT2_STEP_LOG_H

#include "files.h"

#include <stdio.h>

/* One that is all zeros writes nothing. */
typedef struct step_log {
    FILE *stream;
    path file;
} step_log;

/* Drops the rows after `last_step`, which a killed run wrote after its checkpoint. A file that does
 * not start with `header` is refused. */
tn_status step_log_open(step_log *log, path file, const char *header, int64_t last_step);

tn_status step_log_write(step_log *log, int64_t step, const double *values, int count);
void step_log_close(step_log *log);

#endif
