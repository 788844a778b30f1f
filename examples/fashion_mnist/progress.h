/* Reports an epoch on standard output: a line at its end and, on a terminal, a bar until then. */
#ifndef FASHION_MNIST_PROGRESS_H
#define FASHION_MNIST_PROGRESS_H

#include <tenon/tenon.h>

typedef struct progress {
    int64_t epoch, first, steps, batch; /* `first` of the steps were taken before a resume */
    bool trace;                         /* a line for each step, in place of the bar */
    bool bar;
    int64_t done;
    double loss_sum;
    double started, drawn; /* in seconds */
} progress;

progress progress_start(int64_t epoch, int64_t first, int64_t steps, int64_t batch, bool trace);
void progress_step(progress *state, double loss);
void progress_finish(const progress *state);

#endif
