/* The networks. Each takes images (N, 784) of bytes, and gives logits (N, 10). */
#ifndef FASHION_MNIST_MODELS_H
#define FASHION_MNIST_MODELS_H

#include <tenon/tenon.h>

typedef struct architecture {
    const char *name;
    void (*add_layers)(tn_layer *model, int64_t width);
    int64_t epochs; /* by default */
    double rate;
} architecture;

/* They end at a NULL name. */
extern const architecture architectures[];

#endif
