/* A training step of GPT-2, and one token of decoding. */
#include "gpt_cases.h"

#include "gpt2/model.h"

enum { BATCH, TOKENS, VOCABULARY, CONTEXT, LAYERS, HEADS, WIDTH };
enum { DATA_INPUTS = 2, BLOCK_TENSORS = 12 };

/* The worker holds one case at a time. */
static gpt2 network;

/* The peers' order. */
static const char *const outer_tensors[] = {"wte.weight", "wpe.weight", "ln_f.weight", "ln_f.bias"};
static const char *const block_layers[] = {"ln_1", "attn.c_attn", "attn.c_proj",
                                           "ln_2", "mlp.c_fc",    "mlp.c_proj"};

static tn_status make_inputs(workload *work, const int64_t *sizes)
{
    gpt2_config config =
        gpt2_sized(sizes[VOCABULARY], sizes[CONTEXT], sizes[LAYERS], sizes[HEADS], sizes[WIDTH]);
    network = gpt2_build(&config);
    work->model = network.root;
    tn_status status = gpt2_initialize(&network, work->generator);
    tn_tensor **next = work->inputs;
    *next++ = tn_randint(work->generator, TN_SHAPE(sizes[BATCH], sizes[TOKENS] + 1), 0,
                         sizes[VOCABULARY]);
    *next++ = tn_zeros(TN_SHAPE(sizes[HEADS]), TN_FLOAT32);
    for (size_t i = 0; i < sizeof outer_tensors / sizeof *outer_tensors; i++)
        *next++ = tn_layer_tensor(network.body, outer_tensors[i]);
    for (int i = 0; i < BLOCK_TENSORS * sizes[LAYERS]; i++) {
        char name[64];
        snprintf(name, sizeof name, "%d.%s.%s", i / BLOCK_TENSORS,
                 block_layers[i % BLOCK_TENSORS / 2], i % 2 ? "bias" : "weight");
        *next++ = tn_layer_tensor(network.blocks, name);
    }
    work->input_count = (int)(next - work->inputs);
    return status;
}

tn_status gpt_training_inputs(workload *work, const int64_t *sizes)
{
    tn_status status = make_inputs(work, sizes);
    return status ? status
                  : tn_adamw_new(work->inputs + DATA_INPUTS, work->input_count - DATA_INPUTS, NULL,
                                 &work->optimizer);
}

tn_tensor *gpt_training_step(workload *work)
{
    tn_tensor *loss = gpt2_loss(&network, work->inputs[0], NULL);
    tn_status status = tn_backward(loss);
    if (!status)
        status = tn_optimizer_step(work->optimizer);
    if (!status)
        status = tn_optimizer_zero_grad(work->optimizer);
    return status ? tn_error(status) : loss;
}

static tn_tensor *extend(workload *work, int64_t first, int64_t end)
{
    bool grad_mode = tn_set_grad_mode(false);
    tn_tensor *ids = tn_slice(work->inputs[0], TN_CUTS(TN_WHOLE, TN_RANGE(first, end)));
    tn_tensor *logits = gpt2_extend(&network, work->cache, ids, end);
    tn_set_grad_mode(grad_mode);
    return logits;
}

tn_status gpt_decoding_inputs(workload *work, const int64_t *sizes)
{
    tn_status status = make_inputs(work, sizes);
    if (!status)
        status = tn_kv_cache_new(network.root, 1, sizes[TOKENS] + 1, &work->cache);
    return status ? status : tn_status_of(extend(work, 0, sizes[TOKENS]));
}

tn_tensor *gpt_decoding_step(workload *work)
{
    int64_t length = tn_size(work->inputs[0], 1);
    tn_tensor *logits = extend(work, length - 1, length);
    tn_status status = tn_status_of(logits);
    if (!status)
        status = tn_kv_cache_advance(work->cache, -1);
    return status ? tn_error(status) : logits;
}

const int64_t *smaller_sizes_of(const bench_case *entry)
{
    static const int64_t sizes[MAX_SIZES] = {1, 9, 67, 16, 2, 3, 48};
    bool ours = entry->prepare == gpt_training_inputs || entry->prepare == gpt_decoding_inputs;
    return ours ? sizes : NULL;
}
