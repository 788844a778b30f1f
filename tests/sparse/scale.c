/* Memory follows the entries, whatever the shape. */
#include "sparse/entries.h"

#include <sys/resource.h>

SCOPED_SUITE(scale);

enum { ENTRIES = 1000000 };

static tn_tensor *drawn(tn_tensor *generator)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *coordinates = tn_randint(generator, TN_SHAPE(2, ENTRIES), 0, BILLION);
    return tn_scope_return(scope, tn_sparse(coordinates, tn_scalar(1), TN_SHAPE(BILLION, BILLION)));
}

/* The peak is that of the whole process, the drawing of the inputs included. */
Test(scale, a_million_entries_each_add_in_under_200_megabytes)
{
    tn_tensor *generator = tn_generator(1), *a = drawn(generator), *b = drawn(generator);
    tn_tensor *sum = tn_add(a, b);
    cr_expect_eq(tn_sparse_count(sum), 2 * (int64_t)ENTRIES, "%s", tn_last_error());
    EXPECT_VALUES(total(sum), 2 * ENTRIES);
    struct rusage usage;
    cr_assert_eq(getrusage(RUSAGE_SELF, &usage), 0);
    cr_log_info("peak: %ld MB", usage.ru_maxrss * 1024 / 1000000);
    cr_expect_lt(usage.ru_maxrss * 1024, 200000000);
}
