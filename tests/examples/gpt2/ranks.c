/* train under mpirun. */
#include "program.h"

#define TWO_RANKS "\"$BUILD/tests/bin/ranks\" 2 "

static void require_mpi(void)
{
    if (attempt(TWO_RANKS "true")->status == 77)
        cr_skip_test("Open MPI, or the plugin for it, is missing");
}

GPT2_SUITE(ranks);

Test(ranks, two_give_the_losses_of_one_with_twice_the_batch_on_four_of_five_seeds)
{
    require_mpi();
    int agreeing = 0;
    for (int seed = 1; seed <= 5; seed++) {
        succeed("rm -rf one two && " TRAIN_SMALL "--steps 20 --seed %d --batch 6 --out one", seed);
        succeed(TWO_RANKS TRAIN_SMALL "--steps 20 --seed %d --batch 3 --out two", seed);
        trace one = logged_losses("one/losses.csv", 20), two = logged_losses("two/losses.csv", 20);
        cr_log_info("seed %d: the losses differ by %g", seed, largest_gap(&one, &two));
        agreeing += largest_gap(&one, &two) <= 1e-4;
    }
    cr_expect_geq(agreeing, 4);
    EXPECT_RUN(TRAIN_SMALL "--steps 20 --seed 5 --batch 6 --out two", 0, "resuming");
}

Test(ranks, when_one_dies_the_job_fails_and_then_resumes_to_the_same_bits)
{
#define KNOWN_RANKS TWO_RANKS "sh -c 'echo $$ >pid$OMPI_COMM_WORLD_RANK; exec \"$@\"' sh "
    require_mpi();
    succeed(TWO_RANKS LONG_RUN "--out whole");
    EXPECT_RUN(UNTIL_STEP(30, KNOWN_RANKS LONG_RUN "--out run") "kill -KILL $(cat pid1); wait $job",
               137, "backend");
    EXPECT_RUN(TWO_RANKS LONG_RUN "--out run", 0, "resuming");
    succeed(SAME_RUNS);
}
