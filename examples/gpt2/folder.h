/* A model with its tokeniser, as a Hugging Face folder holds them. */
#ifndef GPT2_FOLDER_H
#define GPT2_FOLDER_H

#include "model.h"
#include "vocabulary.h"

#define WEIGHTS_FILE "model.safetensors"

/* It starts as zeros, and is freed whatever has failed. */
typedef struct language_model {
    gpt2_config config;
    vocabulary words;
    int32_t end_token; /* the id that stands between texts, or -1 */
    gpt2 network;
} language_model;

/* All but the network, so that bad input is refused before the weights are read. */
tn_status folder_open(const char *folder, language_model *model);

/* Builds the network, in eval mode, and loads its weights. */
tn_status folder_load_weights(const char *folder, language_model *model);

tn_status folder_save(const char *folder, const language_model *model);

/* The name of a file that folder_save would replace, or NULL. */
const char *folder_find_file(const char *folder);

void language_model_free(language_model *model);

#endif
