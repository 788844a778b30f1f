/* Printing or saving the results of eval and run. */
#include "tensors.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

tn_tensor *scalar_from(const char *word)
{
    char *end;
    errno = 0;
    int64_t integer = strtoll(word, &end, 10);
    double real;
    if (!errno && end != word && !*end)
        return tn_scalar_int(integer);
    if (parse_real(word, &real))
        return tn_scalar(real);
    if (strcasecmp(word, "true") == 0 || strcasecmp(word, "false") == 0)
        return tn_full(TN_RANK0, strcasecmp(word, "true") == 0, TN_BOOL);
    return NULL;
}

bool holds_several(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && (strcasecmp(dot, ".npz") == 0 || strcasecmp(dot, ".safetensors") == 0);
}

static tn_status print_result(const delivery *d, const char *name, tn_tensor *x, json_t *list)
{
    if (!d->as_json)
        return d->exact ? tn_print_exact(stdout, x) : tn_print(stdout, x, &d->print);
    json_t *facts = json_outline(name, tn_dtype_of(x), tn_shape_of(x));
    json_object_set_new(facts, "device", json_string(tn_device_name(tn_device_of(x))));
    add_json_entries(facts, tn_sparse_count(x));
    json_array_append_new(list, facts);
    return d->path ? TN_OK : add_json_values(facts, x);
}

tn_status deliver(const delivery *d, tn_archive *results, const char *key, const char *subject)
{
    tn_status status = d->path ? tn_archive_save(d->path, results, &d->save) : TN_OK;
    if (status || (d->path && !d->as_json))
        return status;
    json_t *list = json_array();
    for (int i = 0; !status && i < tn_archive_count(results); i++) {
        const char *name = tn_archive_name_at(results, i);
        if (!d->as_json && tn_archive_count(results) > 1)
            printf(d->exact ? "%s# %s\n" : "%s%s: ", i ? "\n" : "", name);
        status = print_result(d, name, tn_archive_get(results, name), list);
    }
    if (!status && d->as_json)
        print_exact_json(json_pack("{so sO}", key, json_text(subject), "tensors", list));
    json_decref(list);
    return status;
}
