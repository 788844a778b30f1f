/* Bad options and bad data files end the example with status 2 and the cause. */
#include "fixture.h"

#include <string.h>

EXAMPLE_SUITE(input);

#define IMAGES "train-images-idx3-ubyte"
#define LABELS "t10k-labels-idx1-ubyte"
#define PATCH(file, at, bytes) "printf '" bytes "' | dd of=" file " bs=1 seek=" #at " conv=notrunc"

typedef struct fault {
    const char *command;
    const char *message;
} fault;

static const fault bad_options[] = {
    {EXAMPLE "--epochs ten", "--epochs takes a whole number"},
    {EXAMPLE "--epochs 1.5", "not '1.5'"},
    {EXAMPLE "--model rnn", "--model takes mlp or cnn"},
    {EXAMPLE "--batch 0", "--batch takes a whole number from 1"},
    {EXAMPLE "--rate 0,001", "--rate takes a number"},
    {EXAMPLE "--precision half", "--precision takes float32"},
    {EXAMPLE "--steps -1", "--steps takes a whole number"},
    {EXAMPLE "--steps=", "not ''"},
    {EXAMPLE "--seed 9223372036854775808", "--seed takes a whole number"},
    {EXAMPLE "--seed", "--seed needs a value"},
    {EXAMPLE "--speed 3", "unknown option '--speed'"},
    {EXAMPLE "-xyz", "unknown option '-xyz'"},
    {EXAMPLE "stray", "unknown option 'stray'"},
    {EXAMPLE "--data nowhere", "nowhere/" IMAGES " is missing"},
    {EXAMPLE "--data /dev/null", "Not a directory"},
    {EXAMPLE "--data $(printf %05000d 0)", "too long"},
};

static const fault bad_files[] = {
    {"rm " LABELS, LABELS " is missing"},
    {"rm " IMAGES " && mkdir " IMAGES, IMAGES ": Is a directory"},
    {"truncate -s 0 " IMAGES, IMAGES " is cut off"},
    {"truncate -s 10 " IMAGES, IMAGES " is cut off"},
    {"truncate -s -1 " IMAGES, IMAGES " is cut off"},
    {"gzip " IMAGES " && truncate -s 9000 " IMAGES ".gz", IMAGES ".gz is cut off"},
    {"gzip " IMAGES " && truncate -s -4 " IMAGES ".gz", IMAGES ".gz is cut off"},
    {"gzip " IMAGES " && " PATCH(IMAGES ".gz", 9000, "damage"), IMAGES ".gz"},
    {"echo >>" LABELS, LABELS " holds more data than its header says"},
    {"echo '<html>' >" IMAGES, IMAGES " is not an IDX file of images"},
    {"cp " IMAGES " " LABELS, LABELS " is not an IDX file of labels"},
    {PATCH(IMAGES, 11, "\\040"), "(128, 32, 28), but images must be 28 by 28"},
    {PATCH(IMAGES, 4, "\\377\\377\\377\\377"), IMAGES},
    {PATCH(LABELS, 20, "\\012"), LABELS " has the label 10"},
    {"cp train-labels-idx1-ubyte " LABELS, "200 images but 128 labels"},
};

static void expect_refusal(const char *command, const fault *cause)
{
    const outcome *result = attempt(command);
    cr_expect_eq(result->status, 2, "%s: status %d", cause->command, result->status);
    cr_expect_not_null(strstr(result->err, cause->message), "%s: %s", cause->command, result->err);
    cr_expect_str_empty(result->out);
}

Test(input, each_bad_option_is_named)
{
    for (size_t i = 0; i < sizeof bad_options / sizeof *bad_options; i++)
        expect_refusal(bad_options[i].command, &bad_options[i]);
}

Test(input, each_bad_file_is_named_with_its_fault)
{
    for (size_t i = 0; i < sizeof bad_files / sizeof *bad_files; i++) {
        succeed("rm -rf train-* t10k-*");
        write_data(1);
        succeed("%s", bad_files[i].command);
        expect_refusal("ASAN_OPTIONS=$ASAN_OPTIONS:allocator_may_return_null=1 " EXAMPLE,
                       &bad_files[i]);
    }
}

Test(input, less_than_a_batch_is_refused)
{
    write_data(0);
    expect_refusal(EXAMPLE, &(fault){"no images", "hold 0 images, but need at least 128"});
}

Test(input, gzipped_and_plain_files_give_the_same_training)
{
    write_data(2);
    trace plain = trace_of(succeed(EXAMPLE "--steps 2 --trace"), 2);
    succeed("gzip train-* t10k-*");
    trace zipped = trace_of(succeed(EXAMPLE "--steps 2 --trace"), 2);
    cr_expect_eq(largest_gap(&plain, &zipped), 0);
}

Test(input, help_needs_no_data_and_has_an_example)
{
    cr_expect_not_null(strstr(succeed(EXAMPLE "--help")->out, "Example: "));
}
