/* gpt2 score: how well a model predicts a text. */
#include "commands.h"

#include <inttypes.h>
#include <math.h>

tn_status mean_loss(const gpt2 *network, tn_tensor *ids, int64_t window, double *loss)
{
    int64_t guesses = tn_element_count(ids) - 1;
    tn_status status = tn_status_of(ids);
    *loss = 0;
    for (int64_t first = 0; !status && first < guesses; first += window) {
        tn_scope *scope = tn_scope_open();
        tn_tensor *part = tn_slice(ids, TN_CUTS(TN_RANGE(first, first + window + 1)));
        double mean = 0;
        status = tn_item(gpt2_loss(network, tn_uprank(part, 1), NULL), &mean);
        *loss += mean * (double)(tn_element_count(part) - 1) / (double)guesses;
        tn_scope_close(scope);
    }
    return status;
}

tn_status score(const options *chosen, language_model *model, const token_list *tokens)
{
    if (tokens->count < 2)
        return tn_fail(TN_ERROR_ARGUMENT, "a score needs two tokens, and the text has %" PRId64,
                       tokens->count);
    if (chosen->logits && tokens->count > model->config.context)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "--logits needs a text that fits the model's context of %" PRId64
                       " tokens, and this one has %" PRId64,
                       model->config.context, tokens->count);
    tn_tensor *ids = tn_from_data(tokens->ids, TN_SHAPE(tokens->count), TN_INT32);
    double loss = 0;
    tn_status status = folder_load_weights(chosen->model, model);
    if (!status)
        status = tn_layer_set_precision(model->network.root, chosen->dtype);
    if (!status)
        status = mean_loss(&model->network, ids, model->config.context, &loss);
    if (!status && chosen->logits) {
        tn_tensor *logits = gpt2_logits(&model->network, tn_uprank(ids, 1), NULL);
        status = tn_save(chosen->logits, tn_squeeze(logits, TN_AXES(0)), NULL);
    }
    if (!status)
        printf("tokens %" PRId64 "  loss %.6f  perplexity %.3f\n", tokens->count, loss, exp(loss));
    return status;
}
