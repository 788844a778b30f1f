/* The keys and values of the tokens that a model has seen, and the op that adds to them. */
#include "dispatch/launch.h"
#include "nn/layer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* ---- cache_store ---- */

enum { CACHE, POSITIONS, ROWS };

static tn_status store_infer(const tn_op_call *call, tn_inference *inference)
{
    tn_shape rows = *tn_input_shape(call, CACHE);
    const tn_shape *positions = tn_input_shape(call, POSITIONS);
    if (rows.rank < 2 || positions->rank != 1)
        return tn_fail(TN_ERROR_SHAPE, "cache %s and positions %s are not (..., S, E) and (L)",
                       tn_shape_text(rows).text, tn_shape_text(*positions).text);
    rows.sizes[rows.rank - 2] = positions->sizes[0];
    if (!tn_shape_equal(&rows, tn_input_shape(call, ROWS)))
        return tn_fail(TN_ERROR_SHAPE, "the new rows have shape %s, but the cache takes %s",
                       tn_shape_text(*tn_input_shape(call, ROWS)).text, tn_shape_text(rows).text);
    inference->operand_dtype = call->inputs[CACHE]->dtype;
    inference->unconverted = 1U << POSITIONS;
    inference->output_count = 0;
    return tn_check_indices(call->inputs[POSITIONS], "positions");
}

static tn_tensor *store_lower(const tn_op_call *call)
{
    tn_tensor *cache = call->inputs[CACHE], *rows = call->inputs[ROWS];
    int rank = tn_rank(cache);
    tn_tensor *positions = tn_expand_dims(tn_as_indices(call->inputs[POSITIONS]), -1);
    if (cache->storage && cache->storage == rows->storage)
        rows = tn_copy(rows);
    tn_status status = tn_scatter_into(cache, tn_uprank(positions, rank - 2), rows, rank - 2,
                                       tn_input_shape(call, ROWS), TN_FOLD_NONE);
    return status ? tn_error(status) : cache;
}

static void store_samples(tn_sampler *sampler)
{
    int64_t heads = tn_sample_size(sampler, 3), width = tn_sample_size(sampler, 17);
    int64_t capacity = tn_sample_integer(sampler, 1, 9), count = tn_sample_size(sampler, 4);
    tn_sample_input(sampler, TN_SHAPE(heads, capacity, width), TN_DOMAIN_ANY);
    tn_sample_integers(sampler, TN_SHAPE(count), TN_INT64, 0, capacity - 1);
    tn_sample_input(sampler, TN_SHAPE(heads, count, width), TN_DOMAIN_ANY);
}

TN_BUILTIN(cache_store,
           .summary = "writes rows (..., L, E) at positions (L) of a cache (..., S, E), in place",
           .input_count = 3, .flags = TN_OP_KEEPS_HALVES | TN_OP_CONSTANT, .writes = 1U << CACHE,
           .infer = store_infer, .lower = store_lower, .samples = store_samples);

/* ---- The cache ---- */

typedef struct entry {
    const tn_layer *layer;
    tn_tensor *keys, *values; /* (batch, heads, capacity, width) */
} entry;

struct tn_kv_cache {
    tn_tensor *position; /* int64 */
    int64_t capacity;
    int count;
    entry entries[];
};

/* The reference is the caller's. */
static tn_tensor *zeros_on(tn_device *device, tn_shape shape, tn_dtype dtype)
{
    tn_device *outer = tn_this_thread.device;
    tn_this_thread.device = device;
    tn_scope *scope = tn_scope_open();
    tn_tensor *zeros = tn_retain(tn_zeros(shape, dtype));
    tn_scope_close(scope);
    tn_this_thread.device = outer;
    return zeros;
}

static tn_status fill(tn_kv_cache *cache, const tn_layer *model, int64_t batch)
{
    for (const tn_layer *layer = model; layer; layer = layer->next) {
        tn_shape heads;
        const tn_weight *weight = tn_attention_heads(layer, &heads);
        if (!weight || !tn_is_within(layer, model))
            continue;
        if (!cache->position)
            cache->position = zeros_on(weight->device, TN_RANK0, TN_INT64);
        tn_shape shape = TN_SHAPE(batch, heads.sizes[0], cache->capacity, heads.sizes[1]);
        tn_dtype dtype = layer->precision ? layer->precision : weight->dtype;
        entry *added = &cache->entries[cache->count++];
        *added = (entry){layer, zeros_on(weight->device, shape, dtype),
                         zeros_on(weight->device, shape, dtype)};
        if (tn_failed(added->keys) || tn_failed(added->values))
            return tn_status_of(tn_failed(added->keys) ? added->keys : added->values);
    }
    return cache->position ? tn_status_of(cache->position)
                           : tn_fail(TN_ERROR_ARGUMENT, "the model has no attention layer");
}

tn_status tn_kv_cache_new(tn_layer *model, int64_t batch, int64_t capacity, tn_kv_cache **result)
{
    if (!result)
        return tn_fail(TN_ERROR_ARGUMENT, "kv_cache_new: cache is NULL");
    *result = NULL;
    tn_status status = tn_layer_status(model);
    if (status)
        return status;
    if (batch < 1 || capacity < 1)
        return tn_fail(TN_ERROR_SHAPE,
                       "kv_cache_new: the batch, %" PRId64 ", or the capacity, %" PRId64
                       ", is below 1",
                       batch, capacity);
    size_t bytes = sizeof(tn_kv_cache);
    tn_shape unused;
    for (const tn_layer *layer = model; layer; layer = layer->next)
        bytes += tn_attention_heads(layer, &unused) ? sizeof(entry) : 0;
    tn_kv_cache *cache = calloc(1, bytes);
    if (!cache)
        return tn_fail_host_memory(bytes);
    cache->capacity = capacity;
    status = fill(cache, model, batch);
    if (status) {
        tn_kv_cache_free(cache);
        return tn_fail_in(status, "kv_cache_new");
    }
    *result = cache;
    return TN_OK;
}

void tn_kv_cache_free(tn_kv_cache *cache)
{
    if (!cache)
        return;
    for (int i = 0; i < cache->count; i++) {
        tn_release(cache->entries[i].keys);
        tn_release(cache->entries[i].values);
    }
    tn_release(cache->position);
    free(cache);
}

static tn_status fail_null(void)
{
    return tn_fail(TN_ERROR_ARGUMENT, "the KV cache is NULL");
}

static tn_tensor *count_up(tn_extent count, tn_device *device)
{
    tn_device *outer = tn_this_thread.device;
    tn_this_thread.device = device;
    tn_tensor *numbers = tn_flat_indices(TN_SHAPE(count));
    tn_this_thread.device = outer;
    return numbers;
}

tn_tensor *tn_kv_cache_positions(tn_kv_cache *cache, tn_extent count)
{
    if (!cache)
        return tn_error(fail_null());
    bool strict = tn_set_strict_shapes(false);
    tn_scope *scope = tn_scope_open();
    tn_tensor *positions = tn_add(count_up(count, cache->position->device), cache->position);
    tn_set_strict_shapes(strict);
    return tn_scope_return(scope, positions);
}

tn_status tn_kv_cache_advance(tn_kv_cache *cache, tn_extent count)
{
    if (!cache)
        return fail_null();
    tn_scope *scope = tn_scope_open();
    tn_tensor *next = tn_add(cache->position, tn_extent_scalar(count));
    tn_status status = tn_assign(cache->position, tn_maximum(next, tn_scalar_int(0)));
    tn_scope_close(scope);
    return status;
}

/* The old rows are wiped too: even under a mask, a NaN among them would spread. */
tn_status tn_kv_cache_reset(tn_kv_cache *cache)
{
    if (!cache)
        return fail_null();
    tn_status status = tn_fill(cache->position, 0);
    for (int i = 0; !status && i < 2 * cache->count; i++)
        status = tn_fill(i % 2 ? cache->entries[i / 2].values : cache->entries[i / 2].keys, 0);
    return status;
}

/* Gives the first `span` places of `all`, once `rows` are among them. */
static tn_tensor *store(tn_tensor *all, tn_extent span, tn_tensor *positions, tn_tensor *rows)
{
    tn_tensor *seen = tn_slice(all, TN_CUTS(TN_WHOLE, TN_WHOLE, TN_RANGE(0, span)));
    return tn_apply(&cache_store_op, TN_INPUTS(seen, positions, rows), NULL);
}

tn_tensor *tn_kv_cache_extend(const tn_layer *layer, const tn_forward_options *options,
                              bool is_causal, tn_tensor **keys, tn_tensor **values)
{
    tn_kv_cache *cache = options->cache;
    const entry *own = cache->entries, *end = own + cache->count;
    while (own < end && own->layer != layer)
        own++;
    if (tn_failed(*keys))
        return *keys;
    if (own == end)
        return tn_error(tn_fail(TN_ERROR_ARGUMENT, "the KV cache was made for another model"));
    if (tn_requires_grad(*keys))
        return tn_error(tn_fail(TN_ERROR_AUTOGRAD,
                                "a KV cache carries no gradient; call tn_set_grad_mode(false)"));
    tn_device *device = own->keys->device;
    tn_extent span = options->cache_span ? tn_extent_minimum(options->cache_span, cache->capacity)
                                         : cache->capacity;
    tn_tensor *positions = tn_kv_cache_positions(cache, tn_extent_of(*keys, -2));
    if (device != cache->position->device)
        positions = tn_to(positions, device);
    *keys = store(own->keys, span, positions, *keys);
    *values = store(own->values, span, positions, *values);

    tn_tensor *last_seen =
        is_causal ? positions : tn_slice(positions, TN_CUTS(TN_RANGE(-1, TN_END)));
    tn_tensor *visible = tn_less_equal(count_up(span, device), tn_expand_dims(last_seen, -1));
    if (!options->mask)
        return visible;
    return tn_dtype_of(options->mask) == TN_BOOL
               ? tn_logical_and(visible, options->mask)
               : tn_where(visible, options->mask, tn_scalar(-INFINITY));
}
