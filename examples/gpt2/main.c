/* Runs and trains GPT-2 models, on the backend that TENON_BACKEND names. */
#include "commands.h"
#include "files.h"
#include "utf8.h"

#include <stdlib.h>
#include <string.h>

static tn_status read_tokens(const options *chosen, const vocabulary *words, token_list *tokens)
{
    char *loaded = NULL;
    const char *prompt = chosen->prompt ? chosen->prompt : "";
    tn_status status = chosen->file ? read_text(chosen->file, &loaded)
                                    : utf8_check("the prompt", prompt, strlen(prompt));
    if (!status)
        status = tokenize(words, loaded ? loaded : prompt, tokens);
    free(loaded);
    return status;
}

static tn_status print_ids(const token_list *tokens)
{
    for (int64_t i = 0; i < tokens->count; i++)
        printf("%s%d", i ? " " : "", tokens->ids[i]);
    putchar('\n');
    return TN_OK;
}

/* Every command but train. */
static tn_status run_on_text(const options *chosen, language_model *model)
{
    token_list tokens = {0};
    tn_set_grad_mode(false);
    tn_status status = chosen->command == TOKENIZE ? vocabulary_load(chosen->model, &model->words)
                                                   : folder_open(chosen->model, model);
    if (!status)
        status = read_tokens(chosen, &model->words, &tokens);
    if (!status)
        status = chosen->command == GENERATE ? generate(chosen, model, &tokens)
                 : chosen->command == SCORE  ? score(chosen, model, &tokens)
                                             : print_ids(&tokens);
    if (!status && fflush(stdout) != 0)
        status = fail_on_file("write", "standard output");
    free(tokens.ids);
    return status;
}

static int exit_code(tn_status status)
{
    if (!status)
        return 0;
    fprintf(stderr, "gpt2: %s\n", tn_last_error());
    return status == TN_ERROR_CHECK ? 1 : 2;
}

int main(int argc, char **argv)
{
    options chosen;
    tn_status status = options_parse(argc, argv, &chosen);
    if (status || chosen.help)
        return exit_code(status);

    language_model model = {0};
    bool trains = chosen.command == TRAIN;
    path checkpoint = path_in(trains ? chosen.out : "", "checkpoint.safetensors");
    training run = {.path = checkpoint.text, .every = chosen.save_every};
    status = trains ? training_join(&run) : TN_OK;
    tn_scope *scope = tn_scope_open();
    if (!status)
        status = trains ? train(&chosen, &model, &run) : run_on_text(&chosen, &model);
    tn_scope_close(scope);
    language_model_free(&model);
    return trains ? training_leave(&run, "gpt2", status) : exit_code(status);
}
