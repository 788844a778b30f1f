/* Each test runs gpt2 in a scratch folder, which starts with a copy of the fixtures. */
#ifndef TENON_TESTS_GPT2_PROGRAM_H
#define TENON_TESTS_GPT2_PROGRAM_H

#include "examples/fixture.h"

#include <jansson.h>

#define GPT2_SUITE(name) TestSuite(name, .init = enter_fixtures, .fini = leave_fixtures)

/* $PROMPT is the one of expected.json. */
#define GPT2 "\"$BUILD/bin/gpt2\" "
#define PROMPT " --prompt \"$PROMPT\" "
#define TRAIN_SMALL GPT2 "train --data corpus.txt --layers 1 --heads 2 --width 16 --context 8 "

#ifdef __SANITIZE_ADDRESS__
#define LONG_RUN TRAIN_SMALL "--batch 2 --dropout 0.1 --save-every 23 --steps 150 "
#else
#define LONG_RUN TRAIN_SMALL "--batch 2 --dropout 0.1 --save-every 23 --steps 500 "
#endif

/* Starts a command as $job, and waits until it has logged so many steps in run/. */
#define UNTIL_STEP(step, command) \
    "env --default-signal " command " & job=$!; " \
    "until grep -qs '^" #step ",' run/losses.csv || ! kill -0 $job; do sleep 0.005; done; "

#define SAME_RUNS \
    "for file in model.safetensors checkpoint.safetensors losses.csv; do " \
    "cmp whole/$file run/$file || exit; done"

void enter_fixtures(void);
void leave_fixtures(void);

/* What transformers gave, under a key of expected.json. */
json_t *expected(const char *key);

/* The second column of a log, whose steps must count from 1. */
trace logged_losses(const char *file, int steps);

/* The largest difference between two files' tensors, which must have one shape. */
double gap_between(const char *first, const char *second);

#endif
