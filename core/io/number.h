/* One number as text, both ways, whatever the host's locale. */
#ifndef TENON_IO_NUMBER_H
#define TENON_IO_NUMBER_H

#include "base/dtype.h"

#include <locale.h>

enum { TN_NUMBER_LIMIT = 1000 }; /* characters in a number that is read */

#define TN_LONG_NUMBER "the number is longer than the limit of 1000 characters"

/* For uselocale, around calls that print numbers. */
locale_t tn_c_locale(void);

/* Whether the text is `word`, in any case. */
bool tn_is_word(const char *text, size_t length, const char *word);

typedef struct tn_literal {
    double value;
    uint64_t magnitude; /* of a whole one; for a NaN, its payload or 0 */
    bool negative;
    bool whole;   /* written as an integer, and within 64 bits */
    char mark;    /* the point or comma in it, or 0 */
    bool grouped; /* the mark could as well set off thousands: 1,234 */
} tn_literal;

/* False unless all of the text is a decimal number, nan, nan(0x...), inf or infinity. */
bool tn_parse_number(const char *text, size_t length, tn_literal *literal);

/* Rounds to a float dtype. False if it is not one of the values of any other. */
bool tn_store_number(const tn_literal *literal, tn_dtype dtype, void *element);

double tn_float_value(const void *element, tn_dtype dtype);

/* ---- These two need the C locale. ---- */

/* The fewest significant digits that set a finite value apart from the others of its dtype, and
 * the power of ten of the first. */
int tn_shortest_digits(double value, tn_dtype dtype, int *exponent);

typedef struct tn_number_text {
    char text[48];
} tn_number_text;

/* Reads back to the same bits in `dtype`. A float never looks like an integer. */
tn_number_text tn_exact_text(const void *element, tn_dtype dtype);

#endif
