/* The command line. */
#ifndef FASHION_MNIST_OPTIONS_H
#define FASHION_MNIST_OPTIONS_H

#include "models.h"

typedef struct options {
    const architecture *model;
    int64_t width;
    int64_t epochs;
    int64_t steps; /* over all epochs */
    int64_t batch; /* of one rank */
    double rate;
    tn_dtype precision;
    int64_t seed;
    const char *data;
    const char *checkpoint; /* or NULL */
    int64_t save_every;
    bool eager;
    bool trace;
    bool help; /* it has been printed, and nothing is left to do */
} options;

tn_status options_parse(int argc, char **argv, options *chosen);

#endif
