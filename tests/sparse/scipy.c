/* Files that SciPy wrote, and its results for them. */
#include "sparse/entries.h"

#include <stdio.h>

SCRATCH_SUITE(scipy);

static tn_tensor *expected(const char *name)
{
    return tn_load("expected.safetensors", &(tn_load_options){.name = name});
}

#define AGREES(name, x) EXPECT_SAME(x, expected(name), 1e-14)

Test(scipy, results_agree)
{
    tn_tensor *a = tn_load("a.mtx", NULL), *b = tn_load("b.mtx", NULL);
    tn_tensor *d = tn_load("d.mtx", NULL), *e = tn_load("e.mtx", NULL);
    tn_tensor *row = tn_slice(b, TN_CUTS(TN_RANGE(2, 3)));
    cr_assert(tn_is_sparse(a) && tn_is_sparse(row) && !tn_is_sparse(d));
    AGREES("a+b", tn_add(a, b));
    AGREES("a-b", tn_subtract(a, b));
    AGREES("a*b", tn_multiply(a, b));
    AGREES("a+d", tn_add(a, d));
    AGREES("d-a", tn_subtract(d, a));
    AGREES("a*d", tn_multiply(a, d));
    AGREES("a/d", tn_divide(a, d));
    AGREES("a*row", tn_multiply(a, tn_slice(d, TN_CUTS(TN_AT(0)))));
    AGREES("a*sparse row", tn_multiply(a, row));
    AGREES("sparse column*row", tn_multiply(tn_slice(a, TN_CUTS(TN_WHOLE, TN_RANGE(1, 2))), row));
    AGREES("a*2.5", tn_multiply(tn_scalar(2.5), a));
    AGREES("a^3", tn_pow(a, tn_scalar(3)));
    AGREES("tanh", tn_tanh(a));
    AGREES("a@e", tn_matmul(a, e));
    AGREES("a@vector", tn_matmul(a, tn_slice(e, TN_CUTS(TN_WHOLE, TN_AT(0)))));
    AGREES("dT@a", tn_matmul(tn_matrix_transpose(d), a));
    AGREES("aT", tn_matrix_transpose(a));
    AGREES("reshape", tn_reshape(a, TN_SHAPE(21, -1)));
    AGREES("slice", tn_slice(a, TN_CUTS(TN_STEP(1, 6, 2), TN_STEP(7, 0, -3))));
    AGREES("sum0", tn_sum(a, TN_AXES(0), false));
    AGREES("mean1", tn_mean(a, TN_AXES(1), false));
}

/* Tenon's own file has SciPy's banner, and reads back. */
static void check_form(const char *name)
{
    char path[80], banner[80];
    snprintf(path, sizeof path, "%s.mtx", name);
    tn_tensor *x = tn_load(path, NULL);
    cr_expect(same_bits(tn_to_dense(x), expected(name)), "%s: %s", name, tn_last_error());
    cr_expect_eq(tn_is_sparse(x), name[0] == 'c');
    const char *text = read_file(path, NULL);
    snprintf(banner, sizeof banner, "%.*s", (int)strcspn(text, "\n") + 1, text);
    tn_tensor *saved = strstr(name, "pattern") ? tn_astype(x, TN_BOOL) : x;
    ASSERT_OK(tn_save("own.mtx", saved, &(tn_save_options){.symmetric = !strstr(name, "general")}));
    cr_expect(strncmp(read_file("own.mtx", NULL), banner, strlen(banner)) == 0, "%s", name);
    cr_expect(same_bits(tn_to_dense(tn_load("own.mtx", NULL)), expected(name)), "%s", name);
}

Test(scipy, every_form_of_file_is_read_and_written)
{
    tn_archive *all;
    ASSERT_OK(tn_archive_open("expected.safetensors", NULL, &all));
    int forms = 0;
    for (int i = 0; i < tn_archive_count(all); i++) {
        if (strchr(tn_archive_name_at(all, i), '_')) {
            check_form(tn_archive_name_at(all, i));
            forms++;
        }
    }
    tn_archive_free(all);
    cr_expect_eq(forms, 14);
}

Test(scipy, pagerank_agrees_with_a_linear_solve)
{
    EXPECT_RUN("$BUILD/bin/pagerank graph.mtx -o ranks.npy --top 2", 0, "12 nodes", "\nnode ");
    EXPECT_SAME(tn_load("ranks.npy", NULL), expected("ranks"), 1e-11);
}
