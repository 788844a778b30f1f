/* The text of a table: its encoding, its lines and comments, and what parts its cells. */
#include "io/table.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

static tn_status from_utf16(tn_buffer *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return tn_fail_errno("convert it from UTF-16");
    tn_buffer converted = {0};
    tn_status status = tn_buffer_reserve(&converted, 2 * text->size);
    char *from = text->data, *to = converted.data;
    size_t room = converted.capacity;
    if (!status && iconv(converter, &from, &text->size, &to, &room) == (size_t)-1)
        status = tn_fail(TN_ERROR_FILE, "it starts as UTF-16, but is cut off or not valid as that");
    iconv_close(converter);
    converted.size = converted.capacity - room;
    free(text->data);
    *text = converted;
    return status;
}

tn_status tn_read_lines(const tn_input *input, tn_buffer *text, tn_lines *lines)
{
    tn_status status = tn_buffer_reserve(text, input->size + 1);
    if (!status)
        status = tn_input_read(input, 0, text->data, text->size = input->size);
    if (!status && text->size >= 2 &&
        (memcmp(text->data, "\xff\xfe", 2) == 0 || memcmp(text->data, "\xfe\xff", 2) == 0))
        status = from_utf16(text);
    if (status)
        return status;
    if (memchr(text->data, '\0', text->size))
        return tn_fail(TN_ERROR_FILE, "it holds NUL bytes, so it is not text in UTF-8");
    text->data[text->size] = '\0';
    bool marked = strncmp(text->data, "\xef\xbb\xbf", 3) == 0;
    *lines = (tn_lines){text->data + (marked ? 3 : 0), text->data + text->size,
                        strchr(text->data, '\n') ? '\n' : '\r', 0};
    return TN_OK;
}

char *tn_next_line(tn_lines *lines, size_t *length)
{
    char *line = lines->next;
    if (line == lines->end)
        return NULL;
    char *end = strchrnul(line, lines->terminator);
    lines->next = end + (end < lines->end);
    lines->number++;
    *length = (size_t)(end - line) - (end > line && end[-1] == '\r');
    return line;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

size_t tn_without_comment(const char *line, size_t length)
{
    const char *hash = memchr(line, '#', length);
    if (!hash || (hash > line && !is_blank(hash[-1])) || memchr(line, '"', (size_t)(hash - line)))
        return length;
    /* A spreadsheet writes a failed formula as #N/A or #DIV/0!, in the user's language. */
    size_t word = strcspn(hash + 1, " \t,;\r\n");
    bool capitals =
        word >= 2 && hash[1] >= 'A' && hash[1] <= 'Z' && !(hash[2] >= 'a' && hash[2] <= 'z');
    bool failed_formula = capitals && (word <= 3 || hash[word] == '!' || hash[word] == '?');
    return failed_formula ? length : (size_t)(hash - line);
}

typedef struct line_facts {
    int numbers, words;
    int commas;  /* outside quotes */
    bool spaced; /* spaces alone stand between two of its numbers */
} line_facts;

static line_facts examine(const char *line, size_t length)
{
    line_facts facts = {0};
    bool quoted = false;
    for (size_t at = 0; at < length;) {
        size_t size = strcspn(line + at, " \t,;\"\r\n");
        if (!size) {
            quoted ^= line[at] == '"';
            facts.commas += !quoted && line[at] == ',';
            at++;
            continue;
        }
        tn_literal literal;
        *(tn_parse_number(line + at, size, &literal) ? &facts.numbers : &facts.words) += 1;
        at += size;
        size_t gap = strspn(line + at, " ");
        facts.spaced |= !quoted && gap && at + gap < length && !strchr("\t,;", line[at + gap]);
    }
    return facts;
}

static char delimiter_of(const char *line, size_t length, char usual)
{
    line_facts facts = examine(line, length);
    bool spaced = facts.spaced && !facts.words;
    if (memchr(line, ';', length))
        return ';';
    if (memchr(line, '\t', length) && !(facts.commas && memmem(line, length, ",\t", 2)))
        return spaced ? ' ' : '\t';
    if (spaced || (facts.spaced && !facts.commas))
        return ' ';
    return (char)(facts.commas > (usual == '\t') ? ',' : usual);
}

char tn_find_delimiter(tn_lines lines, char usual)
{
    char found = usual;
    size_t length;
    for (const char *line; (line = tn_next_line(&lines, &length));) {
        length = tn_without_comment(line, length);
        line_facts facts = examine(line, length);
        if (facts.numbers)
            found = delimiter_of(line, length, usual);
        if (facts.numbers && !facts.words)
            break;
    }
    return found;
}

tn_status tn_read_heading(tn_lines lines, tn_dtype *dtype, tn_shape *shape)
{
    *dtype = TN_DTYPE_DEFAULT;
    if (strncmp(lines.next, TN_HEADING, strlen(TN_HEADING)) != 0)
        return TN_OK;
    char *at = lines.next + strlen(TN_HEADING);
    size_t length = strcspn(at, " \r\n");
    for (tn_dtype candidate = TN_BOOL; candidate < TN_DTYPE_END; candidate++)
        if (tn_is_word(at, length, tn_dtype_name(candidate)) && strncmp(at + length, " (", 2) == 0)
            *dtype = candidate;
    if (!*dtype)
        return TN_OK;
    at += length + 2;
    for (shape->rank = 0; *at >= '0' && *at <= '9' && shape->rank < TN_MAX_RANK; shape->rank++) {
        shape->sizes[shape->rank] = strtoll(at, &at, 10);
        at += strspn(at, ", ");
    }
    if (*at >= '0' && *at <= '9')
        return tn_fail(TN_ERROR_SHAPE, "its rank is above the limit of %d", TN_MAX_RANK);
    return *at == ')' ? tn_check_shape(shape)
                      : tn_fail(TN_ERROR_FILE, "the shape in its first line is damaged");
}
