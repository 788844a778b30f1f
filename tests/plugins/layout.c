/* Prints where each field of the version 1 ABI lies, and each constant's value. It is built on the
 * frozen headers and on today's, and the two must print the same. */
#include <tenon/cuda.h>
#include <tenon/kernel.h>
#include <tenon/plugin.h>
#include <tenon/samples.h>

#include <stdio.h>

#define FIELD(type, field) \
    printf(#type "." #field " %zu %zu\n", offsetof(type, field), \
           sizeof(__typeof__(((type *)0)->field)));
#define CONSTANT(name) printf(#name " %lld\n", (long long)(name));

int main(void)
{
#include "abi_1/layout.inc"
    /* Those that stand in arrays, or that a plugin allocates, cannot grow. */
    CONSTANT(sizeof(tn_attribute_def))
    CONSTANT(sizeof(tn_named_attribute))
    CONSTANT(sizeof(tn_operand))
    CONSTANT(sizeof(tn_instruction))
    CONSTANT(sizeof(tn_place))
    CONSTANT(sizeof(tn_addresses))
    CONSTANT(sizeof(tn_cuda_kernel))
    return 0;
}
