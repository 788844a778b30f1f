/* Attention and its gradients, a block of queries at a time, and the masked softmax in them. */
#include "named.h"

#include <math.h>
#include <string.h>

enum { QUERY, KEY, VALUE, MASK };
enum { IS_CAUSAL, OFFSET, SCALE };
enum { SPAN = TN_ATTENTION_SPAN, LEAST_BLOCK = 16, CACHED_SCORES = 1 << 17 };
/* Past STAIRED_KEYS, packing the keys for each stair costs more than the hidden ones do. */
enum { STAIR = 32, STAIRED_KEYS = 384 };
/* Sums of products of four such numbers are finite. */
#define MODERATE 1e6F
_Static_assert((SPAN & (SPAN - 1)) == 0, "a block, which is a span halved, must divide it");

/* A batch of matrices, where they lie. */
typedef struct matrices {
    tn_shape shape;
    tn_operand operand;
} matrices;

typedef struct attention {
    const cpu_isa *isa;
    bool causal;
    int64_t offset;
    float scale;
    int64_t queries, keys, width, value_width;
    int64_t sharing; /* the heads that have one key head */
    int64_t block_rows, blocks;
    matrices in[MASK + 1], grad;
    float *to[VALUE + 1];
} attention;

static matrices matrices_of(tn_tensor *x, tn_status *status)
{
    if (*status == TN_OK)
        *status = tn_status_of(x);
    return *status == TN_OK ? (matrices){tn_shape_of(x), tn_operand_of(x)} : (matrices){0};
}

static matrices with_dense_rows(tn_tensor *x, tn_status *status)
{
    return matrices_of(tn_operand_of(x).strides[tn_rank(x) - 1] == 1 ? x : tn_copy(x), status);
}

static cpu_view rows_from(const matrices *m, int64_t matrix, int64_t row)
{
    const int rows = m->shape.rank - 2;
    tn_operand operand = m->operand;
    operand.offset += row * operand.strides[rows];
    for (int axis = rows - 1; axis >= 0 && matrix > 0; axis--) {
        operand.offset += matrix % m->shape.sizes[axis] * operand.strides[axis];
        matrix /= m->shape.sizes[axis];
    }
    return (cpu_view){cpu_address(&operand), operand.strides[rows], operand.strides[rows + 1]};
}

/* ---- The masked softmax ---- */

static int64_t keys_seen(const attention *a, int64_t query)
{
    return a->causal ? cpu_greatest(cpu_least(query + a->offset + 1, a->keys), 0) : a->keys;
}

/* By bits, because a branch on the mask would be mispredicted. */
static void hide(float *scores, const uint8_t *shown, int64_t stride, int64_t count)
{
    const uint32_t minus_infinity = 0xFF800000;
    uint32_t *bits = (void *)scores;
    for (int64_t i = 0; i < count; i++)
        bits[i] = ((bits[i] ^ minus_infinity) & (0U - (shown[i * stride] != 0))) ^ minus_infinity;
}

static void apply_mask(const attention *a, int64_t head, int64_t query, float *scores,
                       int64_t count)
{
    const cpu_view mask = rows_from(&a->in[MASK], head, query);
    if (a->in[MASK].operand.dtype == TN_BOOL)
        hide(scores, (const uint8_t *)mask.data, mask.column_stride, count);
    else
        for (int64_t i = 0; i < count; i++)
            scores[i] += ((const float *)mask.data)[i * mask.column_stride];
}

/* The rows are those of the queries from `query`. */
static void weigh(const attention *a, int64_t head, int64_t query, cpu_rows rows)
{
    const cpu_row_loops *loops = a->isa->rows;
    cpu_masking masking = {a->scale, a->causal ? query + a->offset + 1 : a->keys};
    if (a->in[MASK].operand.buffer) {
        const cpu_affine map = cpu_scaling(0, a->scale);
        for (int64_t row = 0; row < rows.count; row++) {
            float *to = rows.to + row * rows.to_stride;
            loops->affine(to, rows.x + row * rows.x_stride, &map, rows.length);
            apply_mask(a, head, query + row, to, keys_seen(a, query + row));
        }
        masking.scale = 1;
        rows.x = rows.to;
        rows.x_stride = rows.to_stride;
    }
    loops->weigh(&rows, masking);
}

/* `x` has a row for each query. */
static tn_status pose_masking(attention *a, const tn_op_call *call, const tn_tensor *x,
                              double default_scale)
{
    const double scale = call->attributes[SCALE].number;
    tn_tensor *mask = call->inputs[call->input_count - 1];
    tn_status status = TN_OK;
    a->causal = call->attributes[IS_CAUSAL].integer;
    a->offset = call->attributes[OFFSET].integer;
    a->scale = (float)(isnan(scale) ? default_scale : scale);
    a->queries = tn_size(x, -2);
    if (mask) {
        tn_shape shape = tn_shape_of(x);
        shape.sizes[shape.rank - 1] = a->keys;
        if (!tn_dtype_in(tn_dtype_of(mask), TN_ONLY(TN_BOOL) | CPU_SINGLE))
            mask = tn_astype(mask, TN_FLOAT32);
        a->in[MASK] = matrices_of(tn_broadcast_to(mask, shape), &status);
    }
    return status;
}

static void weights_row(const void *context, int64_t row, cpu_workspace *space)
{
    (void)space;
    const attention *a = context;
    const int64_t head = row / a->queries, query = row % a->queries;
    weigh(a, head, query,
          (cpu_rows){1, a->keys, a->to[0] + row * a->keys,
                     .x = (const float *)rows_from(&a->in[0], head, query).data});
}

tn_status cpu_attention_weights(cpu_device *device, const tn_op_call *call)
{
    tn_tensor *scores = call->inputs[0];
    attention a = {device->isa, .keys = tn_size(scores, -1),
                   .to = {cpu_elements(call->outputs[0])}};
    if (cpu_rows_are_short(tn_element_count(scores) / a.keys, a.keys))
        return TN_ERROR_UNSUPPORTED;
    tn_status status = pose_masking(&a, call, scores, 1);
    a.in[0] = with_dense_rows(scores, &status);
    if (status != TN_OK)
        return status;
    return cpu_run_items(device, tn_element_count(scores) / a.keys, 10 * a.keys, weights_row, &a);
}

/* ---- Attention ---- */

/* Some queries of one head, and the keys that their span sees. */
typedef struct block {
    int64_t head, first, rows, keys;
    cpu_view query, key, value;
    cpu_view weights; /* in the first tile */
} block;

typedef void block_work(const attention *a, const block *b, cpu_workspace *space);

static bool is_moderate(const attention *a, cpu_view view, int64_t rows, int64_t width)
{
    return a->isa->rows->are_within(
        &(cpu_rows){rows, width, .x = (const float *)view.data, .x_stride = view.row_stride},
        MODERATE);
}

/* Whether the keys that a query does not see add exactly 0 everywhere, and so may be left out. */
static bool hides_wholly(const attention *a, const block *b)
{
    return a->causal && b->rows > STAIR && keys_seen(a, b->first + STAIR - 1) < b->keys &&
           b->keys <= STAIRED_KEYS && !a->in[MASK].operand.buffer && fabsf(a->scale) < MODERATE &&
           is_moderate(a, b->value, b->keys, a->value_width) &&
           (!a->grad.operand.buffer ||
            (is_moderate(a, rows_from(&a->grad, b->head, b->first), b->rows, a->value_width) &&
             is_moderate(a, b->query, b->rows, a->width) &&
             is_moderate(a, b->key, b->keys, a->width)));
}

static void weigh_block(const attention *a, block *b, cpu_workspace *space)
{
    float *weights = space->tiles[0];
    const int64_t stride = cpu_round_up(b->keys + 1, 16);
    b->query = rows_from(&a->in[QUERY], b->head, b->first);
    b->weights = cpu_rows_at(weights, stride);
    cpu_multiply(a->isa,
                 (cpu_product){b->rows, b->keys, a->width, b->query, cpu_transposed(b->key),
                               .sums = b->weights},
                 space);
    weigh(a, b->head, b->first, (cpu_rows){b->rows, b->keys, weights, weights, stride, stride});
}

/* Under a causal mask it goes down the block in stairs, if that changes no result. */
static void work_on_block(const attention *a, int64_t number, block_work *work,
                          cpu_workspace *space)
{
    block b = {number / a->blocks, .first = number % a->blocks * a->block_rows};
    const int64_t end = cpu_least(b.first + a->block_rows, a->queries);
    b.rows = end - b.first;
    b.keys = keys_seen(a, cpu_round_up(b.first + 1, SPAN) - 1);
    b.query = rows_from(&a->in[QUERY], b.head, b.first);
    b.key = rows_from(&a->in[KEY], b.head / a->sharing, 0);
    b.value = rows_from(&a->in[VALUE], b.head / a->sharing, 0);
    for (const bool in_stairs = hides_wholly(a, &b); b.first < end; b.first += b.rows) {
        if (in_stairs) {
            b.rows = cpu_least(STAIR, end - b.first);
            b.keys = keys_seen(a, b.first + b.rows - 1);
        }
        weigh_block(a, &b, space);
        work(a, &b, space);
    }
}

/* The block's rows of `result` = factors (rows, keys) by right (keys, width). */
static void mix(const attention *a, const block *b, cpu_view factors, cpu_view right, int64_t width,
                float *result, cpu_workspace *space)
{
    float *to = result + (b->head * a->queries + b->first) * width;
    if (b->keys == 0)
        memset(to, 0, (size_t)(b->rows * width) * sizeof *to);
    cpu_multiply(
        a->isa,
        (cpu_product){b->rows, width, b->keys, factors, right, .sums = cpu_rows_at(to, width)},
        space);
}

static void mix_values(const attention *a, const block *b, cpu_workspace *space)
{
    mix(a, b, b->weights, b->value, a->value_width, a->to[0], space);
}

static void attend(const void *context, int64_t number, cpu_workspace *space)
{
    work_on_block(context, number, mix_values, space);
}

/* The key head's totals (keys, width) += the transpose of factors (rows, keys) by right (rows,
 * width). */
static void spread(const attention *a, const block *b, cpu_view factors, cpu_view right,
                   int64_t width, float *totals, cpu_workspace *space)
{
    const cpu_view sums = cpu_rows_at(totals + b->head / a->sharing * a->keys * width, width);
    if (b->keys > 0)
        cpu_multiply(a->isa,
                     (cpu_product){b->keys, width, b->rows, cpu_transposed(factors), right, sums,
                                   .accumulate = true},
                     space);
}

static void add_gradients(const attention *a, const block *b, cpu_workspace *space)
{
    const cpu_view grad = rows_from(&a->grad, b->head, b->first);
    const int64_t stride = b->weights.row_stride;
    const cpu_view slopes = cpu_rows_at(space->tiles[1], stride);
    spread(a, b, b->weights, grad, a->value_width, a->to[VALUE], space);
    cpu_multiply(a->isa,
                 (cpu_product){b->rows, b->keys, a->value_width, grad, cpu_transposed(b->value),
                               .sums = slopes},
                 space);
    a->isa->rows->weigh_backward(
        &(cpu_rows){b->rows, b->keys, space->tiles[1], space->tiles[0], stride, stride}, a->scale);
    mix(a, b, slopes, b->key, a->width, a->to[QUERY], space);
    spread(a, b, slopes, b->query, a->width, a->to[KEY], space);
}

/* One thread takes all the blocks that add to the gradients of one key head. */
static void attend_backward(const void *context, int64_t key_head, cpu_workspace *space)
{
    const attention *a = context;
    const int64_t blocks = a->sharing * a->blocks;
    const int64_t key_size = a->keys * a->width, value_size = a->keys * a->value_width;
    memset(a->to[KEY] + key_head * key_size, 0, (size_t)key_size * sizeof(float));
    memset(a->to[VALUE] + key_head * value_size, 0, (size_t)value_size * sizeof(float));
    for (int64_t number = key_head * blocks; number < (key_head + 1) * blocks; number++)
        work_on_block(a, number, add_gradients, space);
}

static tn_status run_attention(cpu_device *device, const tn_op_call *call, bool backward)
{
    tn_tensor *const *in = call->inputs + backward;
    const int rank = tn_rank(in[QUERY]);
    const int64_t heads = cpu_span(in[QUERY], 0, rank - 2);
    const int64_t key_heads = cpu_span(in[KEY], 0, rank - 2);
    attention a = {device->isa,
                   .keys = tn_size(in[KEY], -2),
                   .width = tn_size(in[KEY], -1),
                   .value_width = tn_size(in[VALUE], -1),
                   .sharing = heads / key_heads,
                   .block_rows = SPAN};
    while (a.block_rows > LEAST_BLOCK &&
           a.block_rows * a.keys > (a.block_rows == SPAN ? CACHED_SCORES : CPU_TILE_FLOATS / 2))
        a.block_rows /= 2;
    const bool broadcasts = cpu_span(in[QUERY], 0, rank - 3) != cpu_span(in[KEY], 0, rank - 3);
    const bool one_long_task = backward && key_heads == 1 && tn_size(in[QUERY], -2) > SPAN;
    if (broadcasts || one_long_task || a.block_rows * (a.keys + 16) > CPU_TILE_FLOATS)
        return TN_ERROR_UNSUPPORTED;

    tn_status status = cpu_prepare_multiply(a.isa);
    if (status == TN_OK)
        status = pose_masking(&a, call, in[QUERY], 1 / sqrt((double)a.width));
    for (int i = QUERY; i <= VALUE; i++) {
        a.in[i] = with_dense_rows(in[i], &status);
        a.to[i] = i < call->output_count ? cpu_elements(call->outputs[i]) : NULL;
    }
    if (backward)
        a.grad = with_dense_rows(call->inputs[0], &status);
    if (status != TN_OK)
        return status;
    a.blocks = cpu_parts(a.queries, a.block_rows);
    const int64_t work = (cpu_least(a.queries, a.block_rows) + 8) * a.keys * (a.width + 10);
    return backward ? cpu_run_items(device, key_heads, 3 * work * a.sharing, attend_backward, &a)
                    : cpu_run_items(device, heads * a.blocks, work, attend, &a);
}

tn_status cpu_attention(cpu_device *device, const tn_op_call *call)
{
    return run_attention(device, call, false);
}

tn_status cpu_attention_backward(cpu_device *device, const tn_op_call *call)
{
    return run_attention(device, call, true);
}
