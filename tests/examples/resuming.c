/* Runs that are killed, interrupted or shared among ranks end as a plain one does. */
#include "fixture.h"

#include <stdlib.h>

#define RANKS "\"$BUILD/tests/bin/ranks\" 2 "
/* It would never end by itself. */
#define TINY_CNN EXAMPLE "--model cnn --width 2 --epochs 1000000 "
#define AWAIT(condition) "until " condition " || ! kill -0 $!; do sleep 0.01; done; "

EXAMPLE_SUITE(resuming);
EXAMPLE_SUITE(ranks);

static long saved_position(void)
{
    tn_archive *file;
    ASSERT_OK(tn_archive_open("run.safetensors", NULL, &file));
    long position = strtol(tn_archive_metadata(file, "position"), NULL, 10);
    tn_archive_free(file);
    return position;
}

/* Both go on past the end of an epoch. */
static void expect_the_bits_of_a_whole_run(const char *command)
{
    long end = saved_position() + 7;
    const outcome *resumed =
        succeed("%s --steps %ld --checkpoint run.safetensors --trace", command, end);
    cr_expect_not_null(strstr(resumed->out, "resuming from run.safetensors"));
    trace_of(resumed, 7);
    succeed("%s --steps %ld --checkpoint whole.safetensors", command, end);
    succeed("cmp run.safetensors whole.safetensors");
}

Test(resuming, a_killed_run_ends_with_the_same_bits)
{
    write_data(1);
    const outcome *killed = attempt(
        TINY_CNN
        "--batch 24 --precision float16 --checkpoint run.safetensors --save-every 3 & " AWAIT(
            "[ -e run.safetensors ]") "kill -KILL $!; wait $!");
    cr_assert_eq(killed->status, 128 + 9, "%s", killed->err);
    expect_the_bits_of_a_whole_run(TINY_CNN "--batch 24 --precision float16");
}

Test(resuming, ctrl_c_saves_a_checkpoint)
{
    write_data(1);
    const outcome *stopped =
        attempt(TINY_CNN "--batch 24 --checkpoint run.safetensors --save-every 0 >log & " AWAIT(
            "grep -qs epoch log") "kill -INT $!; wait $!");
    cr_assert_eq(stopped->status, 128 + 2, "%s", stopped->err);
    cr_expect_not_null(strstr(stopped->err, "the same command resumes from run.safetensors"));
    expect_the_bits_of_a_whole_run(TINY_CNN "--batch 24");
}

static void expect_refusal(const char *command, const char *words)
{
    const outcome *result = attempt(command);
    cr_expect(result->status == 2 && strstr(result->err, words), "%s: %s", command, result->err);
}

Test(resuming, a_checkpoint_that_cannot_serve_is_refused_before_any_step_and_kept)
{
    write_data(1);
    succeed(EXAMPLE "--width 1 --steps 1 --checkpoint run.safetensors && cp run.safetensors old");
    expect_refusal(EXAMPLE "--model cnn --checkpoint run.safetensors",
                   "--model: mlp in the file, cnn now");
    expect_refusal(EXAMPLE "--checkpoint run.ckpt", "must end in .safetensors");
    expect_refusal(EXAMPLE "--checkpoint nowhere/run.safetensors", "cannot write nowhere/run");
    expect_refusal(EXAMPLE "--save-every 5", "needs --checkpoint");
    succeed("cmp old run.safetensors && truncate -s -1 run.safetensors");
    expect_refusal(EXAMPLE "--width 1 --checkpoint run.safetensors", "cut off");
}

static void require_mpi(void)
{
    if (attempt(RANKS "true")->status == 77)
        cr_skip_test("Open MPI, or the plugin for it, is missing");
    write_data(1);
}

Test(ranks, two_give_the_losses_of_one_with_twice_the_batch_on_four_of_five_seeds)
{
    require_mpi();
    int agreeing = 0;
    for (int seed = 1; seed <= 5 && agreeing < 4; seed++) {
        trace one = trace_of(succeed(TINY_CNN "--trace --steps 20 --batch 16 --seed %d", seed), 20);
        trace two =
            trace_of(succeed(RANKS TINY_CNN "--trace --steps 20 --batch 8 --seed %d", seed), 20);
        cr_log_info("seed %d: the losses differ by %g", seed, largest_gap(&one, &two));
        agreeing += largest_gap(&one, &two) <= 1e-4;
    }
    cr_expect_eq(agreeing, 4);
}

/* Starts two ranks, each of which leaves its process id in a file. */
#define KNOWN_RANKS RANKS "sh -c 'echo $$ >pid$OMPI_COMM_WORLD_RANK; exec \"$@\"' sh "

Test(ranks, when_one_dies_the_job_fails_and_resumes_from_its_checkpoint)
{
    require_mpi();
    const outcome *job = attempt(KNOWN_RANKS TINY_CNN
                                 "--batch 12 --checkpoint run.safetensors --save-every 3 & " AWAIT(
                                     "[ -e run.safetensors ]") "kill -KILL $(cat pid1); wait $!");
    cr_assert_eq(job->status, 128 + 9, "%s", job->err);
    expect_the_bits_of_a_whole_run(RANKS TINY_CNN "--batch 12");
}

Test(ranks, a_signal_to_one_stops_both_at_a_checkpoint)
{
    require_mpi();
    const outcome *job = attempt(
        KNOWN_RANKS TINY_CNN "--batch 12 --checkpoint run.safetensors --save-every 0 >log & " AWAIT(
            "grep -qs epoch log") "kill -TERM $(cat pid1); wait $!");
    cr_assert_eq(job->status, 128 + 15, "%s", job->err);
    cr_expect_geq(saved_position(), 5);
    cr_expect_null(strchr(succeed("head -c 4000 log")->out, '\033'), "a bar was drawn into a file");
}

Test(ranks, without_the_plugin_a_job_says_so_and_does_not_train_alone)
{
    succeed("mkdir -p bin lib/tenon && cp \"$BUILD/bin/fashion_mnist\" bin && "
            "cp -P \"$BUILD\"/lib/libtenon.so* lib && cp \"$BUILD/lib/tenon/cpu.so\" lib/tenon");
    expect_refusal("OMPI_COMM_WORLD_SIZE=2 bin/fashion_mnist", "the MPI plugin did not load");
    cr_expect_null(
        strstr(succeed("ldd \"$BUILD/lib/libtenon.so\" bin/fashion_mnist")->out, "libmpi"));
}
