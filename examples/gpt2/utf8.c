/* Checks UTF-8, and writes it a whole character at a time. */
#include "utf8.h"

static const char replacement[] = "\xEF\xBF\xBD";

/* The bytes in the character that `first` starts; 0 if it starts none. */
static size_t length_from(unsigned char first)
{
    if (first < 0x80)
        return 1;
    if (first < 0xC2 || first > 0xF4)
        return 0;
    return first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
}

/* The second byte's range keeps out long forms, surrogates, and all above U+10FFFF. */
static bool may_follow(unsigned char first, size_t position, unsigned char byte)
{
    int low = position > 1 ? 0x80 : first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
    int high = position > 1 ? 0xBF : first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
    return low <= byte && byte <= high;
}

tn_status utf8_check(const char *what, const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    for (size_t at = 0, line = 1; at < length;) {
        size_t needed = length_from(bytes[at]), found = 1;
        while (found < needed && at + found < length &&
               may_follow(bytes[at], found, bytes[at + found]))
            found++;
        if (found != needed || bytes[at] == 0)
            return tn_fail(TN_ERROR_ARGUMENT,
                           "%s is not UTF-8 text: line %zu holds the byte 0x%02X. If it is text, "
                           "convert it, as with iconv -f %s -t UTF-8",
                           what, line, bytes[at],
                           bytes[at] == 0 || (at == 0 && bytes[at] >= 0xFE) ? "UTF-16" : "CP1252");
        line += bytes[at] == '\n';
        at += found;
    }
    return TN_OK;
}

void utf8_finish(utf8_writer *writer)
{
    if (writer->held_count)
        fputs(replacement, writer->stream);
    writer->held_count = 0;
}

void utf8_write(utf8_writer *writer, const char *bytes, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        unsigned char byte = (unsigned char)bytes[at];
        if (writer->held_count && !may_follow(writer->held[0], writer->held_count, byte))
            utf8_finish(writer);
        writer->held[writer->held_count++] = byte;
        size_t needed = length_from(writer->held[0]);
        if (needed == 0) {
            utf8_finish(writer);
        } else if (writer->held_count == needed) {
            fwrite(writer->held, 1, needed, writer->stream);
            writer->held_count = 0;
        }
    }
}
