/* The command line. */
#ifndef GPT2_OPTIONS_H
#define GPT2_OPTIONS_H

#include <tenon/dtype.h>

typedef enum command { GENERATE, TRAIN, SCORE, TOKENIZE, COMMAND_COUNT } command;

/* A text that was not given is NULL. A size or a rate is 0, where its default depends on others. */
typedef struct options {
    command command;
    bool help; /* it has been printed */
    const char *model, *prompt, *file;
    int64_t seed;
    tn_dtype dtype;

    int64_t tokens, top_k;
    double temperature;
    bool timing;

    const char *logits;

    const char *data, *out, *validation, *tokenizer;
    int64_t layers, heads, width, context;
    int64_t steps, batch, accumulate, warmup, save_every;
    double rate, weight_decay, clip, dropout;
} options;

tn_status options_parse(int argc, char **argv, options *chosen);

#endif
