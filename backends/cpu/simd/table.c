/* The table of one instruction set. */
#include "loops.h"

#define QUOTE(name) #name
#define NAME_OF(isa) QUOTE(isa)

const cpu_isa FOR_ISA(isa) = {
    .name = NAME_OF(CPU_ISA),
    .find_arithmetic = FOR_ISA(find_arithmetic),
    .find_maths = FOR_ISA(find_maths),
    .find_cast = FOR_ISA(find_cast),
    .find_fold = FOR_ISA(find_fold),
    .run_chains = FOR_ISA(run_chains),
    .chains_exponentials = INLINES_EXPONENTIALS,
    .native_bytes = CPU_NATIVE_BYTES,
    .move = FOR_ISA(move),
    .fill = FOR_ISA(fill),
    .count_up = FOR_ISA(count_up),
    .stream = FOR_ISA(stream),
    .end_stream = fence_streams,
    .find_integer_product = FOR_ISA(find_integer_product),
    .float_product = FOR_ISA(float_product),
    .float_row_product = FOR_ISA(float_row_product),
    .product_rows = PRODUCT_ROWS,
    .product_columns = PRODUCT_COLUMNS,
    .product_beats_blas = VECTOR_BYTES > 16,
    .rows = &FOR_ISA(rows),
    .windows = &FOR_ISA(windows),
    .convolution = &FOR_ISA(convolution),
    .random = &FOR_ISA(random),
    .sparse = FOR_ISA(sparse),
};
