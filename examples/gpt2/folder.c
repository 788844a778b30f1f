/* Loads and saves a model's folder. */
#include "folder.h"

#include "config.h"
#include "files.h"

#include <inttypes.h>

/* Older files hold each block's causal mask. */
static const char *const masks[] = {"*.attn.bias", "*.attn.masked_bias", NULL};

tn_status folder_open(const char *folder, language_model *model)
{
    if (!file_exists(folder, "config.json"))
        return tn_fail(TN_ERROR_FILE,
                       "%s %s. --model takes a folder, such as one that scripts/fetch-model writes",
                       folder, file_exists(folder, "") ? "has no config.json" : "is no folder");
    tn_status status = config_load(folder, &model->config, &model->end_token);
    if (!status)
        status = vocabulary_load(folder, &model->words);
    if (status)
        return status;
    if (model->words.count > model->config.vocabulary)
        return tn_fail(TN_ERROR_FILE,
                       "%s: the tokeniser has %d tokens, but the model only %" PRId64, folder,
                       model->words.count, model->config.vocabulary);
    if (model->end_token < 0)
        model->end_token = vocabulary_added_id(&model->words, END_OF_TEXT);
    return TN_OK;
}

/* A file holds either the whole model or, as the original does, only what is under "transformer".
 */
static tn_layer *part_in(const tn_archive *archive, const gpt2 *network)
{
    const char *name;
    for (int i = 0; !network->config.untied && (name = tn_layer_tensor_name_at(network->body, i));
         i++)
        if (tn_archive_has(archive, name))
            return network->body;
    return network->root;
}

tn_status folder_load_weights(const char *folder, language_model *model)
{
    if (!file_exists(folder, WEIGHTS_FILE))
        return tn_fail(TN_ERROR_FILE,
                       "%s has no " WEIGHTS_FILE ". Weights in another form, such as "
                       "pytorch_model.bin or shards, must be saved again as that one file",
                       folder);
    model->network = gpt2_build(&model->config);
    tn_archive *archive;
    path file = path_in(folder, WEIGHTS_FILE);
    tn_status status = tn_archive_open(file.text, NULL, &archive);
    if (status)
        return status;
    status = tn_layer_take_state(part_in(archive, &model->network), archive,
                                 &(tn_state_options){.ignore = masks});
    tn_archive_free(archive);
    return status ? tn_fail(status, "%s: %s", file.text, tn_last_error())
                  : tn_layer_set_training(model->network.root, false);
}

tn_status folder_save(const char *folder, const language_model *model)
{
    tn_status status = tn_layer_save(path_in(folder, WEIGHTS_FILE).text, model->network.root, NULL);
    if (!status)
        status = vocabulary_save(&model->words, folder, model->config.context);
    return status ? status : config_save(folder, &model->config, model->end_token);
}

const char *folder_find_file(const char *folder)
{
    static const char *const names[] = {WEIGHTS_FILE, "config.json", "tokenizer.json",
                                        "tokenizer_config.json"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (file_exists(folder, names[i]))
            return names[i];
    return NULL;
}

void language_model_free(language_model *model)
{
    tn_model_free(model->network.root);
    vocabulary_free(&model->words);
}
