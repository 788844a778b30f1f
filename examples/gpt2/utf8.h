/* UTF-8 on the way in, and on the way out, where a token may end inside a character. */
#ifndef GPT2_UTF8_H
#define GPT2_UTF8_H

#include <tenon/status.h>

#include <stdio.h>

/* Refuses NUL and what is not UTF-8. The message starts with `what`, and gives the line. */
tn_status utf8_check(const char *what, const char *text, size_t length);

/* Holds back the start of a character until the rest comes. Bytes that make none become U+FFFD, as
 * in Python's errors="replace". It starts as {stream}. */
typedef struct utf8_writer {
    FILE *stream;
    unsigned char held[4];
    size_t held_count;
} utf8_writer;

void utf8_write(utf8_writer *writer, const char *bytes, size_t count);

/* No more will come. */
void utf8_finish(utf8_writer *writer);

#endif
