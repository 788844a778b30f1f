/* What eval, show and diff share: naming tensors in files, and reporting them. */
#ifndef TENON_TENSORS_H
#define TENON_TENSORS_H

#include "command.h"

enum { OPTION_TABLE_DTYPE = 256, OPTION_DELIMITER, OPTION_DECIMAL, OPTION_SKIP, OPTION_FREE };

/* clang-format off */
#define TABLE_OPTIONS \
    {"table-dtype", required_argument, NULL, OPTION_TABLE_DTYPE}, \
    {"delimiter", required_argument, NULL, OPTION_DELIMITER}, \
    {"decimal-mark", required_argument, NULL, OPTION_DECIMAL}, \
    {"skip-lines", required_argument, NULL, OPTION_SKIP}
#define SHARED_HELP \
    "  --json             the report as JSON\n" \
    "  --plugin FILE      loads a plugin first\n\n" \
    "A file is .safetensors, .npy, .npz, .csv, .tsv, .txt, or Matrix Market's .mtx or .mtx.gz.\n" \
    "FILE:NAME picks one tensor.\n" \
    "For tables, where the file itself is not enough:\n" \
    "  --table-dtype D    in place of int64 or float64\n" \
    "  --delimiter C      one character, tab, or space for runs of blanks\n" \
    "  --decimal-mark C   a point or a comma\n" \
    "  --skip-lines N     leaves out the first N lines\n\n"
/* clang-format on */

/* Takes the option just read if it is one of TABLE_OPTIONS. Exits if its value is bad. */
void take_table_option(int option, tn_load_options *options);

/* Exits if there is none of that name. */
tn_dtype dtype_named(const char *name);

/* False unless all of the word is a number. */
bool parse_real(const char *word, double *value);

/* For commands that only read values: no GPU is opened unless TENON_BACKEND names one. */
void prefer_host(void);

/* A file, or one tensor of it. */
typedef struct source {
    tn_archive *archive;
    const char *picked; /* NULL for all */
    int count;
} source;

/* Opens FILE or FILE:NAME. The caller closes the archive, even on failure. */
tn_status open_source(const char *word, const tn_load_options *options, source *opened);
const char *name_in(const source *from, int position);

/* Text, which may not say its dtype or rank: a table, or a Matrix Market file. */
bool is_table(const source *from);

/* Elements in row-major order, a block at a time. A long double holds every value of every dtype.
 */
enum { BLOCK_SIZE = 4096 };
typedef struct block {
    long double values[BLOCK_SIZE];
    int count;
} block;

/* `x` is contiguous. */
tn_status read_block(tn_tensor *x, int64_t first, block *into);

/* JSON has no NaN, infinity or integer past 2^63, so those become strings. */
json_t *json_number(long double value, tn_dtype dtype);
json_t *json_shape(tn_shape shape);

/* The name, dtype and shape. */
json_t *json_outline(const char *name, tn_dtype dtype, tn_shape shape);

/* Marks a tensor with that many entries as sparse. Does nothing for -1. */
void add_json_entries(json_t *facts, int64_t entries);

/* Adds all the values, as nested lists; for a sparse tensor, its coordinates and stored values. */
tn_status add_json_values(json_t *facts, tn_tensor *x);

/* As print_json, with every digit of a float64. */
void print_exact_json(json_t *value);

/* Text from a file, with control characters spelled out so that a terminal obeys none. */
void print_text(FILE *stream, const char *text);

/* As complain with the library's message, which may quote a file. */
int complain_of_last_error(void);

/* ---- results.c ---- */

/* A number, true or false; NULL for any other word. */
tn_tensor *scalar_from(const char *word);

/* What is to become of a command's results. */
typedef struct delivery {
    const char *path; /* NULL to print them */
    tn_save_options save;
    tn_print_options print;
    bool exact, as_json;
} delivery;

bool holds_several(const char *path);

/* The JSON report names the subject under `key`. */
tn_status deliver(const delivery *d, tn_archive *results, const char *key, const char *subject);

#endif
