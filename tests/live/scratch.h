/* A suite in which each test has a scope, and an empty folder as its working directory. */
#ifndef TENON_TESTS_LIVE_SCRATCH_H
#define TENON_TESTS_LIVE_SCRATCH_H

#include "support/support.h"

#include <jansson.h>

void enter_scratch(void);
void leave_scratch(void);
#define SCRATCH_SUITE(name) TestSuite(name, .init = enter_scratch, .fini = leave_scratch)

/* Selects the backend `faulty`, with that fault. */
void use_faulty(const char *fault);

/* A file's JSON, which lasts until the next call. */
json_t *json_in(const char *path);

/* By keys and positions, split by slashes: "failures/0/op". */
json_t *json_at(json_t *value, const char *path);
#define EXPECT_TEXT(value, path, text) \
    cr_expect_str_eq(json_string_value(json_at(value, path)), text)
#define NUMBER_AT(value, path) json_number_value(json_at(value, path))

#endif
