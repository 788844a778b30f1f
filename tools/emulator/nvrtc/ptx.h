/* What the real compiler's output says of a program. */
#ifndef EMULATOR_PTX_H
#define EMULATOR_PTX_H

#include "common/image.h"

/* Adds the architecture, each kernel's limits and the dynamic shared arrays. Changes `ptx`. */
void ptx_describe(char *ptx, kernel_image *image);

/* Whether it has more shared memory than a block gets, or leaves a name for others to define. */
bool ptx_needs_assembler(const char *ptx);

#endif
