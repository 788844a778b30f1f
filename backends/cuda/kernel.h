/* A spec's variants on one device, each compiled when a launch first needs it. Every function here
 * is for a thread that has entered the device. */
#ifndef TENON_CUDA_KERNEL_H
#define TENON_CUDA_KERNEL_H

#include "device.h"
#include "space.h"

typedef struct cuda_module cuda_module;

typedef struct cuda_kernel {
    tn_kernel_spec spec;
    cuda_module *modules;
} cuda_kernel;

typedef struct cuda_grid {
    int64_t blocks;
    int splits; /* gridDim.y */
    int threads;
} cuda_grid;

/* A grid in which each thread takes `width` of `count` positions. */
static inline cuda_grid cuda_grid_for(int64_t count, int width)
{
    return (cuda_grid){cuda_divide_up(count, (int64_t)CUDA_BLOCK * width), 1, CUDA_BLOCK};
}

/* Queues kernel number `entry` of the variant's skeleton. */
tn_status cuda_run(cuda_device *device, cuda_kernel *kernel, const cuda_variant *variant, int entry,
                   cuda_grid grid, cuda_parameters *parameters);

void cuda_unload(cuda_device *device, cuda_kernel *kernel);

/* Each chooses a variant for the space, which it may rearrange, and queues the work. */
tn_status cuda_map(cuda_device *device, cuda_kernel *kernel, cuda_space *space);
tn_status cuda_reduce(cuda_device *device, cuda_kernel *kernel, cuda_space *space);
tn_status cuda_gather(cuda_device *device, cuda_kernel *kernel, cuda_space *space,
                      const cuda_index_parameters *index);
tn_status cuda_scatter(cuda_device *device, cuda_kernel *kernel, cuda_space *space,
                       const cuda_index_parameters *index);

/* The kernels of our own that a matrix product may need. It points into itself. */
typedef struct cuda_product {
    cuda_kernel pack;          /* a map that copies an operand */
    cuda_kernel sum;           /* the product as a reduction, for what cuBLAS cannot do */
    cuda_kernel widen, narrow; /* maps to float32 and back, for a half type that it refuses */
    tn_program programs[4];
    tn_instruction instructions[6], widening[2], narrowing[2];
    uint16_t outputs[2];
} cuda_product;

void cuda_product_init(cuda_product *product, const tn_kernel_spec *spec);

/* The inner axis is K. */
tn_status cuda_matmul(cuda_device *device, cuda_product *product, cuda_space *space);

#endif
