/* Parses the command line. */
#include "options.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static const char usage[] =
    "Usage: fashion_mnist [OPTION]...\n"
    "Trains a network on Fashion-MNIST and prints its test accuracy.\n"
    "\n"
    "  --model NAME       mlp, which is 784-256-128-10, or cnn, which has 3x3 convolutions\n"
    "                     1-32-64 and then 3136-128-10 (mlp)\n"
    "  --width N          scales every hidden layer by N/32 (32)\n"
    "  --epochs N         passes over the training set (10, or 5 for cnn)\n"
    "  --steps N          stop after N batches, if that comes first\n"
    "  --batch N          images a step, on each rank (128)\n"
    "  --rate X           AdamW's first rate, which falls in a line to 0 (0.001, or 0.002 for "
    "cnn)\n"
    "  --precision DTYPE  float32, or mixed with bfloat16 or float16 (float32)\n"
    "  --seed N           fixes the first weights and the order of the batches (1)\n"
    "  --checkpoint FILE  a .safetensors file to resume from, if it exists, and to save to:\n"
    "                     on the way, at the end and on Ctrl-C\n"
    "  --save-every N     steps between checkpoints; 0 for none on the way (500)\n"
    "  --data DIR         the four IDX files, gzipped or plain\n"
    "                     (TENON_FASHION_MNIST, else " DEFAULT_DATA ")\n"
    "  --eager            run a step op by op, and not as a compiled graph\n"
    "  --trace            print each step's exact loss, and the device allocations so far\n"
    "  --help             print this text\n"
    "\n"
    "Example: TENON_BACKEND=cpu TENON_CHECK=ref fashion_mnist --steps 200\n"
    "Example: mpirun -n 2 fashion_mnist --model cnn --batch 64 --checkpoint cnn.safetensors\n";

static const struct option known[] = {
    {"model", required_argument, NULL, 'm'},
    {"width", required_argument, NULL, 'w'},
    {"epochs", required_argument, NULL, 'e'},
    {"steps", required_argument, NULL, 'n'},
    {"batch", required_argument, NULL, 'b'},
    {"rate", required_argument, NULL, 'r'},
    {"precision", required_argument, NULL, 'p'},
    {"seed", required_argument, NULL, 's'},
    {"checkpoint", required_argument, NULL, 'c'},
    {"save-every", required_argument, NULL, 'v'},
    {"data", required_argument, NULL, 'd'},
    {"eager", no_argument, NULL, 'g'},
    {"trace", no_argument, NULL, 't'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static tn_status parse_count(const char *name, int64_t least, int64_t most, int64_t *count)
{
    char *end;
    errno = 0;
    *count = strtoimax(optarg, &end, 10);
    if (end == optarg || *end || errno || *count < least || *count > most)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'", name,
                       least, most, optarg);
    return TN_OK;
}

static tn_status parse_rate(double *rate)
{
    char *end;
    *rate = strtod(optarg, &end);
    if (*end || !(*rate > 0 && isfinite(*rate)))
        return tn_fail(TN_ERROR_ARGUMENT, "--rate takes a number above 0, such as 0.001, not '%s'",
                       optarg);
    return TN_OK;
}

static tn_status parse_model(const architecture **model)
{
    for (*model = architectures; (*model)->name; ++*model)
        if (strcasecmp(optarg, (*model)->name) == 0)
            return TN_OK;
    return tn_fail(TN_ERROR_ARGUMENT, "--model takes mlp or cnn, not '%s'", optarg);
}

static tn_status parse_precision(tn_dtype *dtype)
{
    for (*dtype = TN_FLOAT16; *dtype <= TN_FLOAT32; ++*dtype)
        if (strcasecmp(optarg, tn_dtype_name(*dtype)) == 0)
            return TN_OK;
    return tn_fail(TN_ERROR_ARGUMENT, "--precision takes float32, bfloat16 or float16, not '%s'",
                   optarg);
}

/* `word` is the argument in which getopt found `code`. */
static tn_status apply(int code, const char *word, options *chosen)
{
    switch (code) {
    case 'm':
        return parse_model(&chosen->model);
    case 'w':
        return parse_count("--width", 1, 4096, &chosen->width);
    case 'e':
        return parse_count("--epochs", 0, INT32_MAX, &chosen->epochs);
    case 'n':
        return parse_count("--steps", 0, INT64_MAX, &chosen->steps);
    case 'b':
        return parse_count("--batch", 1, INT32_MAX, &chosen->batch);
    case 'r':
        return parse_rate(&chosen->rate);
    case 'p':
        return parse_precision(&chosen->precision);
    case 's':
        return parse_count("--seed", 0, INT64_MAX, &chosen->seed);
    case 'c':
        chosen->checkpoint = optarg;
        return TN_OK;
    case 'v':
        return parse_count("--save-every", 0, INT64_MAX, &chosen->save_every);
    case 'd':
        chosen->data = optarg;
        return TN_OK;
    case 'g':
        chosen->eager = true;
        return TN_OK;
    case 't':
        chosen->trace = true;
        return TN_OK;
    case 'h':
        chosen->help = true;
        return TN_OK;
    case ':':
        return tn_fail(TN_ERROR_ARGUMENT, "%s needs a value", word);
    default:
        return tn_fail(TN_ERROR_ARGUMENT, "unknown option '%s': see --help", word);
    }
}

tn_status options_parse(int argc, char **argv, options *chosen)
{
    *chosen = (options){.model = architectures,
                        .width = 32,
                        .epochs = -1,
                        .steps = INT64_MAX,
                        .batch = 128,
                        .precision = TN_FLOAT32,
                        .seed = 1,
                        .data = DEFAULT_DATA,
                        .save_every = -1};
    const char *folder = getenv("TENON_FASHION_MNIST");
    if (folder && *folder)
        chosen->data = folder;
    tn_status status = TN_OK;
    while (status == TN_OK && optind < argc) {
        const char *word = argv[optind];
        status = apply(getopt_long(argc, argv, "+:h", known, NULL), word, chosen);
    }
    if (status != TN_OK)
        return status;
    if (chosen->save_every >= 0 && !chosen->checkpoint)
        return tn_fail(TN_ERROR_ARGUMENT, "--save-every needs --checkpoint");
    chosen->save_every = chosen->save_every < 0 ? 500 : chosen->save_every;
    chosen->epochs = chosen->epochs < 0 ? chosen->model->epochs : chosen->epochs;
    chosen->rate = chosen->rate > 0 ? chosen->rate : chosen->model->rate;
    if (chosen->help)
        fputs(usage, stdout);
    return TN_OK;
}
