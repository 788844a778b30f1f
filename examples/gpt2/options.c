/* One table gives each command's options, their limits, and the help. */
#include "options.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct {
    const char *name, *synopsis, *summary, *example;
} commands[COMMAND_COUNT] = {
    [GENERATE] = {"generate", "--model DIR", "Prints a prompt and its continuation.",
                  "--model models/gpt2 --prompt 'Once upon a time' --tokens 50 --temperature 0.8"},
    [TRAIN] = {"train", "--data FILE --out DIR",
               "Trains a new model on a text, or fine-tunes one. Run it again to resume.",
               "--data book.txt --out tuned --model models/gpt2 --steps 200"},
    [SCORE] = {"score", "--model DIR", "Prints a model's loss and perplexity on a text.",
               "--model models/gpt2 --file book.txt"},
    [TOKENIZE] = {"tokenize", "--model DIR", "Prints the ids of a text's tokens.",
                  "--model models/gpt2 --prompt 'Hello world'"},
};

typedef enum value_kind { FLAG, TEXT, PATH, WHOLE, REAL, DTYPE } value_kind;

typedef struct option_row {
    unsigned commands;
    value_kind kind;
    const char *name, *value;
    size_t offset;
    double least, most;
    const char *help;
} option_row;

#define IN(command) (1U << (command))
#define READERS (IN(GENERATE) | IN(SCORE) | IN(TOKENIZE))
#define AT(field) offsetof(options, field)
#define MANY 1e6

/* clang-format off */
static const option_row rows[] = {
    {READERS, PATH, "model", "DIR", AT(model), 0, 0, "a Hugging Face folder"},
    {READERS, TEXT, "prompt", "TEXT", AT(prompt), 0, 0, "the text"},
    {READERS, PATH, "file", "FILE", AT(file), 0, 0, "or its file; - is standard input"},
    {IN(GENERATE), WHOLE, "tokens", "N", AT(tokens), 0, 1e15,
     "how many to add, unless the model ends the text first (100)"},
    {IN(GENERATE), REAL, "temperature", "T", AT(temperature), 0, MANY,
     "divides the logits; 0 takes the likeliest token (1)"},
    {IN(GENERATE), WHOLE, "top-k", "K", AT(top_k), 0, 1e15,
     "draws from the K likeliest tokens; 0 for all (50)"},
    {IN(GENERATE), FLAG, "timing", "", AT(timing), 0, 0, "reports the speed on standard error"},
    {IN(SCORE), PATH, "logits", "FILE", AT(logits), 0, 0,
     "saves them, as (tokens, vocabulary), to a .npy or .safetensors file"},
    {IN(TRAIN), PATH, "data", "FILE", AT(data), 0, 0, "the UTF-8 text to learn"},
    {IN(TRAIN), PATH, "out", "DIR", AT(out), 0, 0, "gets the model, a checkpoint and losses.csv"},
    {IN(TRAIN), PATH, "model", "DIR", AT(model), 0, 0, "the model to fine-tune; else a new one"},
    {IN(TRAIN), PATH, "tokenizer", "DIR", AT(tokenizer), 0, 0,
     "a new model takes this folder's tokens; else they are bytes"},
    {IN(TRAIN), WHOLE, "layers", "N", AT(layers), 1, 1024, "of a new model (4)"},
    {IN(TRAIN), WHOLE, "heads", "N", AT(heads), 1, MANY, "of a new model (4)"},
    {IN(TRAIN), WHOLE, "width", "N", AT(width), 1, MANY, "of a new model (128)"},
    {IN(TRAIN), WHOLE, "context", "N", AT(context), 1, MANY,
     "tokens in a window of the text, and a new model's context (128)"},
    {IN(TRAIN), WHOLE, "steps", "N", AT(steps), 0, 1e15, "in the whole run (1000)"},
    {IN(TRAIN), WHOLE, "batch", "N", AT(batch), 1, MANY,
     "windows that a rank takes at once (16; 4 to fine-tune)"},
    {IN(TRAIN), WHOLE, "accumulate", "N", AT(accumulate), 1, 1024, "batches in a step (1)"},
    {IN(TRAIN), REAL, "rate", "R", AT(rate), 1e-12, MANY,
     "AdamW's, which decays to a tenth (0.002; 0.00005 to fine-tune)"},
    {IN(TRAIN), WHOLE, "warmup", "N", AT(warmup), 0, 1e15,
     "steps in which the rate rises (a twentieth of them)"},
    {IN(TRAIN), REAL, "weight-decay", "W", AT(weight_decay), 0, MANY, "of the matrices (0.1)"},
    {IN(TRAIN), REAL, "clip", "C", AT(clip), 0, MANY, "the gradient's largest norm; 0 for any (1)"},
    {IN(TRAIN), REAL, "dropout", "P", AT(dropout), 0, 0.99,
     "of the embeddings and of what each block adds (0)"},
    {IN(TRAIN), WHOLE, "save-every", "N", AT(save_every), 0, 1e15,
     "steps between checkpoints; 0 for none before the end (100)"},
    {IN(TRAIN), PATH, "validation", "FILE", AT(validation), 0, 0,
     "a text that is scored as often, into validation.csv"},
    {IN(GENERATE) | IN(TRAIN) | IN(SCORE), DTYPE, "dtype", "TYPE", AT(dtype), 0, 0,
     "of the matrix products: float32, bfloat16 or float16 (float32)"},
    {IN(GENERATE) | IN(TRAIN), WHOLE, "seed", "N", AT(seed), 0, (double)INT64_MAX,
     "fixes every random draw (1)"},
    {~0U, FLAG, "help", "", AT(help), 0, 0, "prints this text"},
};

static const options defaults = {
    .seed = 1, .dtype = TN_FLOAT32, .tokens = 100, .top_k = 50, .temperature = 1, .steps = 1000,
    .accumulate = 1, .warmup = -1, .save_every = 100, .weight_decay = 0.1, .clip = 1,
};
/* clang-format on */

enum { ROW_COUNT = sizeof rows / sizeof *rows, FIRST_CODE = 256 };

static void print_commands(void)
{
    puts("Usage: gpt2 COMMAND [OPTION]...\n"
         "Runs and trains GPT-2 models, on the backend that TENON_BACKEND names.\n");
    for (int i = 0; i < COMMAND_COUNT; i++)
        printf("  %-10s%s\n", commands[i].name, commands[i].summary);
    printf("\nEach has --help.\nExample: gpt2 generate %s\n", commands[GENERATE].example);
}

static void print_help(command which)
{
    printf("Usage: gpt2 %s %s [OPTION]...\n%s\n\n", commands[which].name, commands[which].synopsis,
           commands[which].summary);
    for (const option_row *row = rows; row < rows + ROW_COUNT; row++)
        if (row->commands & IN(which))
            printf("  --%s %-*s%s\n", row->name, 18 - (int)strlen(row->name), row->value,
                   row->help);
    printf("\nExample: gpt2 %s %s\n", commands[which].name, commands[which].example);
}

static tn_status parse_number(const option_row *row, const char *text, void *field)
{
    char *end;
    double value;
    errno = 0;
    if (row->kind == WHOLE)
        value = (double)(*(int64_t *)field = strtoimax(text, &end, 10));
    else
        value = *(double *)field = strtod(text, &end);
    if (end != text && !*end && !errno && value >= row->least && value <= row->most)
        return TN_OK;
    return tn_fail(TN_ERROR_ARGUMENT, "--%s takes a %snumber from %.7g to %.7g, not '%s'",
                   row->name, row->kind == WHOLE ? "whole " : "", row->least, row->most, text);
}

static tn_status parse_dtype(const char *text, tn_dtype *dtype)
{
    for (*dtype = TN_FLOAT16; *dtype <= TN_FLOAT32; ++*dtype)
        if (strcasecmp(text, tn_dtype_name(*dtype)) == 0)
            return TN_OK;
    return tn_fail(TN_ERROR_ARGUMENT, "--dtype takes float32, bfloat16 or float16, not '%s'", text);
}

static tn_status apply(const option_row *row, const char *text, options *chosen)
{
    void *field = (char *)chosen + row->offset;
    if (row->kind == WHOLE || row->kind == REAL)
        return parse_number(row, text, field);
    if (row->kind == DTYPE)
        return parse_dtype(text, field);
    if (row->kind == PATH && !*text)
        return tn_fail(TN_ERROR_ARGUMENT, "--%s needs a path, and was given ''", row->name);
    if (row->kind == FLAG)
        *(bool *)field = true;
    else
        *(const char **)field = text;
    return TN_OK;
}

/* argv[0] is the command. */
static tn_status parse_rest(int argc, char **argv, options *chosen)
{
    struct option known[ROW_COUNT + 1] = {0};
    for (int i = 0, count = 0; i < ROW_COUNT; i++)
        if (rows[i].commands & IN(chosen->command))
            known[count++] = (struct option){rows[i].name,
                                             rows[i].kind == FLAG ? no_argument : required_argument,
                                             NULL, FIRST_CODE + i};
    tn_status status = TN_OK;
    while (!status && optind < argc) {
        const char *word = argv[optind];
        int code = getopt_long(argc, argv, "+:h", known, NULL);
        if (code >= FIRST_CODE)
            status = apply(&rows[code - FIRST_CODE], optarg, chosen);
        else if (code == 'h')
            chosen->help = true;
        else if (code == ':')
            status = tn_fail(TN_ERROR_ARGUMENT, "%s needs a value", word);
        else
            status =
                tn_fail(TN_ERROR_ARGUMENT, "%s cannot take '%s'%s: see gpt2 %s --help", argv[0],
                        word, code < 0 ? " (a text with spaces needs quotes)" : "", argv[0]);
    }
    return status;
}

static tn_status check_together(const options *chosen)
{
    bool trains = chosen->command == TRAIN;
    const char *name = commands[chosen->command].name;
    if (trains ? !chosen->data || !chosen->out : !chosen->model)
        return tn_fail(TN_ERROR_ARGUMENT, "%s needs %s", name, commands[chosen->command].synopsis);
    if (chosen->prompt && chosen->file)
        return tn_fail(TN_ERROR_ARGUMENT, "give --prompt or --file, not both");
    if (!trains && chosen->command != GENERATE && !chosen->prompt && !chosen->file)
        return tn_fail(TN_ERROR_ARGUMENT, "%s needs --prompt TEXT or --file FILE", name);
    if (chosen->model && (chosen->layers || chosen->heads || chosen->width || chosen->tokenizer))
        return tn_fail(TN_ERROR_ARGUMENT, "--layers, --heads, --width and --tokenizer are for a "
                                          "new model: that of --model has its own");
    if (chosen->warmup > chosen->steps)
        return tn_fail(TN_ERROR_ARGUMENT, "--warmup %" PRId64 " is more than --steps %" PRId64,
                       chosen->warmup, chosen->steps);
    return TN_OK;
}

tn_status options_parse(int argc, char **argv, options *chosen)
{
    *chosen = defaults;
    const char *first = argc > 1 ? argv[1] : "";
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0) {
        chosen->help = true;
        print_commands();
        return TN_OK;
    }
    while (chosen->command < COMMAND_COUNT && strcmp(first, commands[chosen->command].name) != 0)
        chosen->command++;
    if (chosen->command == COMMAND_COUNT)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "the command is generate, train, score or tokenize, not '%s': see --help",
                       first);
    tn_status status = parse_rest(argc - 1, argv + 1, chosen);
    if (!status && chosen->help)
        print_help(chosen->command);
    return status || chosen->help ? status : check_together(chosen);
}
