/* Writes the logs of a training run. */
#include "step_log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The bytes of the header and of the whole rows up to `last_step`; -1 under another header. */
static off_t length_to_keep(FILE *stream, const char *header, int64_t last_step)
{
    char *line = NULL;
    size_t capacity = 0;
    off_t kept = 0;
    for (ssize_t length; (length = getline(&line, &capacity, stream)) > 0; kept += length) {
        if (kept == 0 && strncmp(line, header, strlen(header)) != 0) {
            kept = -1;
            break;
        }
        if (line[length - 1] != '\n' || strtoimax(line, NULL, 10) > last_step)
            break;
    }
    free(line);
    return kept;
}

tn_status step_log_open(step_log *log, path file, const char *header, int64_t last_step)
{
    *log = (step_log){fopen(file.text, "a+"), file};
    if (!log->stream)
        return fail_on_file("open", file.text);
    off_t kept = length_to_keep(log->stream, header, last_step);
    if (kept < 0)
        return tn_fail(TN_ERROR_FILE, "%s does not start with \"%s\": move it away", file.text,
                       header);
    if (ferror(log->stream) || ftruncate(fileno(log->stream), kept) != 0 ||
        fseek(log->stream, 0, SEEK_END) != 0 ||
        (kept == 0 && fprintf(log->stream, "%s\n", header) < 0) || fflush(log->stream) != 0)
        return fail_on_file("write", file.text);
    return TN_OK;
}

tn_status step_log_write(step_log *log, int64_t step, const double *values, int count)
{
    if (!log->stream)
        return TN_OK;
    fprintf(log->stream, "%" PRId64, step);
    for (int i = 0; i < count; i++)
        fprintf(log->stream, ",%.9g", values[i]); /* nine digits tell any two float32 apart */
    putc('\n', log->stream);
    return fflush(log->stream) == 0 ? TN_OK : fail_on_file("write", log->file.text);
}

void step_log_close(step_log *log)
{
    if (log->stream)
        fclose(log->stream);
}
