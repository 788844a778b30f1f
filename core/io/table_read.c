/* From the cells of a table, as libcsv finds them, to a tensor. Columns count from 1. */
#include "io/table.h"

#include <csv.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_BYTES = 40 };

/* A cell that a message may have to name. Its line is 0 if there is none. */
typedef struct cell {
    int64_t line, column;
    char text[SHOWN_BYTES + 1];
} cell;

typedef struct row {
    int64_t line, cells;
    int64_t first, last; /* the columns of the outermost cells that are not empty */
    int64_t numbers;
    bool has_figures; /* a number, or a word that may stand in the place of one */
    bool has_names;   /* a word that is no mark of a missing value */
    cell word;        /* the first */
    int64_t gap;      /* the first empty column after `first` */
} row;

typedef struct reader {
    tn_status status;
    char delimiter, decimal_mark;
    tn_dtype wanted; /* if it is unset, `dtype` is int64 until a number needs float64 */
    tn_dtype dtype;
    tn_buffer values;
    int64_t line, rows;
    bool in_quotes; /* a cell runs on past the end of its line */
    row current;
    row above;   /* the last row over the numbers */
    row suspect; /* the first such row that has figures, and no header under it */
    row model;   /* the first row of numbers */
    cell marked; /* the first number with a point or a comma */
    char mark;
    bool mark_is_decimal;
    uint64_t columns_marked, columns_whole; /* a bit for each column, modulo 64 */
    cell misfit;                            /* the first number that the dtype cannot hold */
} reader;

static cell cell_here(const reader *r, const char *text, size_t length)
{
    cell here = {r->line, r->current.cells, ""};
    for (size_t i = 0; i < length && i < SHOWN_BYTES; i++)
        here.text[i] = (char)((unsigned char)text[i] < ' ' ? '?' : text[i]);
    return here;
}

TN_PRINTF(4, 5)
static void fail_at(reader *r, int64_t line, int64_t column, const char *format, ...)
{
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (!r->status)
        r->status =
            tn_fail(TN_ERROR_FILE, "line %" PRId64 ", column %" PRId64 ": %s", line, column, cause);
}

/* The bytes of the no-break spaces U+00A0 and U+202F are among these. */
#define GROUPING ",' \xc2\xa0\xe2\x80\xaf"

static bool only_figures(const char *text)
{
    return strpbrk(text, "0123456789") && !text[strspn(text, "0123456789+-.%$eE" GROUPING)];
}

static bool stands_for_missing(const char *text, size_t length)
{
    static const char *const words[] = {"na", "n/a", "null", "none", "-", "?"};
    for (int i = 0; i < TN_COUNT(words); i++)
        if (tn_is_word(text, length, words[i]))
            return true;
    return text[0] == '#' && length > 1;
}

static void fail_word(reader *r, const cell *word, const char *advice)
{
    bool grouped = only_figures(word->text) && strpbrk(word->text, GROUPING);
    fail_at(r, word->line, word->column, "\"%s\" is not a number%s%s", word->text,
            grouped ? "; write it with no thousands separator or unit" : "", advice);
}

/* ---- Cells ---- */

static void widen_to_float(reader *r)
{
    for (size_t at = 0; at < r->values.size; at += sizeof(double)) {
        int64_t whole;
        memcpy(&whole, r->values.data + at, sizeof whole);
        memcpy(r->values.data + at, &(double){(double)whole}, sizeof(double));
    }
    r->dtype = TN_FLOAT64;
}

static void note_mark(reader *r, const tn_literal *literal, const char *text, size_t length)
{
    uint64_t column = UINT64_C(1) << r->current.cells % 64;
    r->columns_whole |= literal->whole ? column : 0;
    if (!literal->mark)
        return;
    r->columns_marked |= column;
    r->mark_is_decimal |= !literal->grouped;
    if (!r->marked.line) {
        r->marked = cell_here(r, text, length);
        r->mark = literal->mark;
    }
    if (literal->mark != r->mark && r->rows)
        fail_at(r, r->line, r->current.cells,
                "\"%s\" and \"%s\" in line %" PRId64
                " differ in their decimal mark; write numbers with no thousands separator",
                cell_here(r, text, length).text, r->marked.text, r->marked.line);
    else if (literal->mark != r->mark && !r->current.word.line)
        r->current.word = cell_here(r, text, length);
}

static void take_number(reader *r, const tn_literal *literal, const char *text, size_t length)
{
    size_t size = tn_dtype_size(r->dtype);
    note_mark(r, literal, text, length);
    if (r->status || (r->status = tn_buffer_reserve(&r->values, size)))
        return;
    char *element = r->values.data + r->values.size;
    bool minus_zero = literal->negative && !literal->magnitude;
    bool fits_int64 =
        literal->whole && literal->magnitude <= (uint64_t)INT64_MAX + literal->negative;
    if (!r->wanted && r->dtype == TN_INT64 && (!fits_int64 || minus_zero))
        widen_to_float(r);
    if (!tn_store_number(literal, r->dtype, element) && !r->misfit.line)
        r->misfit = cell_here(r, text, length);
    r->values.size += size;
    r->current.numbers++;
    r->current.has_figures = true;
}

static void take_cell(void *data, size_t length, void *context)
{
    reader *r = context;
    row *current = &r->current;
    const char *text = data;
    /* libcsv keeps the blanks inside quotes. */
    for (; length && *text == ' '; length--)
        text++;
    while (length && text[length - 1] == ' ')
        length--;
    if (r->status || (!length && r->delimiter == ' '))
        return;
    current->cells++;
    if (!length) {
        current->gap = current->first && !current->gap ? current->cells : current->gap;
        return;
    }
    current->first = current->first ? current->first : current->cells;
    current->last = current->cells;
    tn_literal literal;
    if (tn_parse_number(text, length, &literal) &&
        (!literal.mark || !r->decimal_mark || literal.mark == r->decimal_mark)) {
        take_number(r, &literal, text, length);
        return;
    }
    cell word = cell_here(r, text, length);
    if (length > TN_NUMBER_LIMIT && only_figures(word.text) && r->rows)
        fail_at(r, r->line, current->cells, TN_LONG_NUMBER);
    current->has_figures |= only_figures(word.text);
    current->has_names |= !stands_for_missing(text, length);
    if (!current->word.line)
        current->word = word;
}

/* ---- Rows ---- */

static void fail_empty(reader *r, int64_t line, int64_t column)
{
    fail_at(r, line, column, "the cell is empty; write nan for a missing value%s",
            line == r->model.line && column == 1 ? ", or skip the line if it is a header" : "");
}

/* Empty columns beside the numbers are fine if they are empty in every row. */
static void check_row(reader *r, const row *now)
{
    const row *model = &r->model;
    if (now->word.line)
        fail_word(r, &now->word, "");
    else if (now->first != model->first)
        fail_empty(r, now->first > model->first ? now->line : model->line,
                   now->first > model->first ? model->first : now->first);
    else if (now->gap && (now->gap < now->last || now->gap <= model->last))
        fail_empty(r, now->line, now->gap);
    else if (now->last > model->last && now->last <= model->cells)
        fail_empty(r, model->line, model->last + 1);
    else if (now->last != model->last)
        fail_at(r, now->line, (now->last < model->last ? now->last : model->last) + 1,
                "the row is ragged: its length is %" PRId64 ", and that of line %" PRId64
                " is %" PRId64,
                now->last, model->line, model->last);
}

static bool could_be_data(const row *candidate, const row *model)
{
    int64_t width = candidate->last - candidate->first + 1;
    return candidate->has_figures &&
           (candidate->last == model->last || 2 * candidate->numbers > width);
}

/* A row of data with a fault in it must not pass for a title, nor an empty column for padding. */
static void check_rows_above(reader *r)
{
    const row *above = &r->above, *model = &r->model;
    const row *doubtful = could_be_data(&r->suspect, model) ? &r->suspect : above;
    if (could_be_data(doubtful, model))
        fail_word(r, &doubtful->word, "; if the line is a title or a header, skip it");
    if (above->last > model->last && above->last <= model->cells)
        fail_empty(r, model->line, model->last + 1);
    if (above->first < model->first && above->last == model->last)
        fail_empty(r, model->line, above->first);
}

static void pass_over(reader *r, const row *title)
{
    if (!title->has_figures && title->last >= r->suspect.last)
        r->suspect = (row){0};
    else if (title->has_figures && title->numbers > r->suspect.numbers)
        r->suspect = *title;
    r->above = *title;
    r->values.size = 0;
    r->marked = r->misfit = (cell){0};
    r->mark_is_decimal = false;
    r->columns_marked = r->columns_whole = 0;
    r->dtype = r->wanted ? r->wanted : TN_INT64;
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    reader *r = context;
    row *now = &r->current;
    now->line = r->line;
    now->has_figures |= !now->has_names;
    r->in_quotes = false;
    if (now->first && !r->rows && now->word.line) {
        pass_over(r, now);
    } else if (now->first) {
        if (r->rows++ == 0) {
            r->model = *now;
            check_rows_above(r);
        }
        check_row(r, now);
        if (r->misfit.line)
            fail_at(r, r->misfit.line, r->misfit.column, "%s cannot hold %s",
                    tn_dtype_name(r->dtype), r->misfit.text);
    }
    *now = (row){0};
}

/* ---- The file ---- */

/* Line by line, so that each cell's line is known and comments never reach the parser. */
static void parse(reader *r, tn_lines lines)
{
    struct csv_parser parser;
    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)r->delimiter);
    csv_set_blk_size(&parser, 1 << 16);
    int64_t row_start = 0;
    size_t length;
    for (char *line; !r->status && (line = tn_next_line(&lines, &length));) {
        r->line = lines.number;
        if (!r->in_quotes) {
            row_start = r->line;
            length = tn_without_comment(line, length);
        }
        line[length] = '\0';
        for (char *tab = line; r->delimiter == ' ' && (tab = strchr(tab, '\t'));)
            *tab = ' ';
        r->in_quotes = true; /* unless the row ends */
        line[length] = '\n';
        if (csv_parse(&parser, line, length + 1, take_cell, end_row, r) != length + 1)
            r->status = tn_fail_host_memory(length);
    }
    csv_free(&parser);
    if (r->in_quotes)
        fail_at(r, row_start, r->current.cells + 1, "a quote is never closed");
}

static void check_mark(reader *r)
{
    if (!r->marked.line || r->decimal_mark)
        return;
    if (r->mark == ',' && r->delimiter == '\t' && r->model.cells == 1)
        fail_at(r, r->marked.line, 1,
                "\"%s\" may be one number or two; name the decimal mark or the delimiter",
                r->marked.text);
    /* Where points set off thousands, they stand among plain integers, and no comma parts cells. */
    bool doubtful =
        r->mark == ',' || (strchr(";\t", r->delimiter) && r->columns_marked & r->columns_whole);
    if (doubtful && !r->mark_is_decimal)
        fail_at(r, r->marked.line, r->marked.column,
                "the mark in \"%s\" may be a decimal one or set off thousands; name the decimal "
                "mark, or write numbers with no thousands separator",
                r->marked.text);
}

static tn_status find_shape(reader *r, bool stated, tn_shape *shape)
{
    int64_t width = r->model.numbers, count = r->rows * width;
    if (!r->rows && r->suspect.line)
        fail_word(r, &r->suspect.word, ", and no line holds only numbers");
    check_mark(r);
    if (r->status)
        return r->status;
    if (stated && count != tn_shape_count(shape))
        return tn_fail(TN_ERROR_FILE,
                       "its first line gives the shape %s, but %" PRId64 " numbers follow",
                       tn_shape_text(*shape).text, count);
    if (!stated && !count)
        return tn_fail(TN_ERROR_FILE, "it holds no row of numbers");
    if (!stated)
        *shape = width > 1 ? TN_SHAPE(r->rows, width) : count > 1 ? TN_SHAPE(count) : TN_RANK0;
    return TN_OK;
}

static tn_status check_options(const tn_load_options *options)
{
    if (!strchr(".,", options->decimal_mark) || options->skip_lines < 0)
        return tn_fail(TN_ERROR_ARGUMENT, "the decimal mark is '.' or ',', and no fewer than 0 "
                                          "lines can be skipped");
    return options->table_dtype ? tn_check_dtype(options->table_dtype) : TN_OK;
}

tn_tensor *tn_read_table(const tn_input *input, char usual_delimiter,
                         const tn_load_options *options)
{
    tn_buffer text = {0};
    tn_lines lines = {0};
    tn_shape shape = {0};
    tn_dtype stated = TN_DTYPE_DEFAULT;
    tn_status status = check_options(options);
    if (!status)
        status = tn_read_lines(input, &text, &lines);
    size_t length;
    while (!status && lines.number < options->skip_lines && tn_next_line(&lines, &length))
        continue;
    if (!status)
        status = tn_read_heading(lines, &stated, &shape);
    tn_dtype dtype = options->table_dtype ? options->table_dtype : stated;
    reader *r = &(reader){.delimiter = options->delimiter,
                          .decimal_mark = options->decimal_mark,
                          .wanted = dtype,
                          .dtype = dtype ? dtype : TN_INT64};
    if (!status) {
        if (!r->delimiter)
            r->delimiter =
                tn_find_delimiter(lines, (char)(r->decimal_mark == ',' ? '\t' : usual_delimiter));
        parse(r, lines);
        status = find_shape(r, stated != TN_DTYPE_DEFAULT, &shape);
    }
    free(text.data);
    if (!status)
        return tn_from_host(r->values.data, shape, r->dtype, (tn_lender){free, r->values.data});
    free(r->values.data);
    return tn_error(status);
}
