/* Each test works in a folder of its own, with the backend `planted` on the plugin path. */
#ifndef TENON_TESTS_CHECK_COMMON_H
#define TENON_TESTS_CHECK_COMMON_H

#include "support/support.h"

#include <jansson.h>

void enter_folder(void);
void leave_folder(void);
#define FOLDER_SUITE(name) TestSuite(name, .init = enter_folder, .fini = leave_folder)

#define TENON "\"$BUILD/bin/tenon\" "
#define PLANT(fault) "TENON_TEST_FAULT=" fault " "

/* Runs `tenon ARGUMENTS --json` with that fault, and expects that exit status. The result lasts
 * until the test ends. */
json_t *tenon_json(const char *fault, int status, const char *format, ...) TN_PRINTF(3, 4);

/* The value at a path such as "failures.0.proof", or NULL; as text, or ""; as a count, or -1. */
json_t *at(json_t *value, const char *path);
const char *text_at(json_t *value, const char *path);
long long count_at(json_t *value, const char *path);

/* The kinds of a proof's diagnosis, with a blank after each. It lasts until the next call. */
const char *kinds_of(json_t *proof);

#endif
