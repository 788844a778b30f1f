/* A model's config.json. */
#ifndef GPT2_CONFIG_H
#define GPT2_CONFIG_H

#include "model.h"

/* Refuses another architecture, and any setting that the model would not honour. *end_token is the
 * id that ends a text, or -1. The dropout is left at 0. */
tn_status config_load(const char *folder, gpt2_config *config, int32_t *end_token);
tn_status config_save(const char *folder, const gpt2_config *config, int32_t end_token);

#endif
