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

void enter_fixtures(void);
void leave_fixtures(void);

/* What transformers gave, under a key of expected.json. */
json_t *expected(const char *key);

/* The second column of a log, whose steps must count from 1. */
trace logged_losses(const char *file, int steps);

/* The largest difference between two files' tensors, which must have one shape. */
double gap_between(const char *first, const char *second);

#endif
