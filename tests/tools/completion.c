/* Shell completion and the man page. */
#include "support/support.h"

#define TENON "\"$BUILD/bin/tenon\" "
/* The words on offer, in brackets. */
#define OFFER(words) "echo \"[$(" TENON "completion -- " words " | paste -sd ' ')]\""

Test(completion, offers_what_the_help_names)
{
    EXPECT_RUN(OFFER("ch"), 0, "[check]");
    EXPECT_RUN(OFFER("--v"), 0, "[--version]");
    EXPECT_RUN(OFFER("diff a.npy --r"), 0, "[--rtol]");
    EXPECT_RUN(OFFER("info -"), 0, "[--json --plugin --help]");
    EXPECT_RUN(OFFER("new ''"), 0, "[op backend]");
    EXPECT_RUN(OFFER("check --suite gra"), 0, "[grads graphs]");
    EXPECT_RUN(OFFER("emulate --checks o"), 0, "[on off]");
}

Test(completion, offers_what_the_registry_holds)
{
    EXPECT_RUN(OFFER("eval matm"), 0, "[matmul]");
    EXPECT_RUN(OFFER("check --op vision.f"), 0, "[vision.focal_loss]");
    EXPECT_RUN(OFFER("compare --oracle r"), 0, "[ref]");
    EXPECT_RUN(OFFER("eval cross_entropy x.npy --red"), 0, "[--reduction]");
    EXPECT_RUN(OFFER("eval cross_entropy --reduction ''"), 0, "[mean sum none]");
}

Test(completion, leaves_files_and_other_programs_to_the_shell)
{
    EXPECT_RUN(OFFER("show ''"), 0, "[]");
    EXPECT_RUN(OFFER("check --out ''"), 0, "[]");
    EXPECT_RUN(OFFER("emulate -- program --"), 0, "[]");
    EXPECT_RUN(OFFER("chek --"), 0, "[]");
    EXPECT_RUN(OFFER("eval nothing --ax"), 0, "[]");
}

Test(completion, the_script_works_in_bash)
{
    EXPECT_RUN("bash -c 'source <(\"$0\" completion bash); COMP_WORDS=(\"$0\" check --suite sp x); "
               "COMP_CWORD=3; _tenon \"$0\"; echo \"[${COMPREPLY[*]}]\"; complete -p tenon' " TENON,
               0, "[sparse]", "-F _tenon");
    EXPECT_RUN(TENON "completion csh", 2, "bash, zsh or fish");
    EXPECT_RUN(TENON "completion", 2, "bash, zsh or fish");
}

Test(man_page, has_each_command_with_its_options_and_example)
{
    EXPECT_RUN(TENON "--man-page", 0, ".TH TENON 1", ".SS emulate\n",
               ".TP\n.B \\&\\-\\-atol X, \\-\\-rtol X\n\\&allow an error",
               ".TP\n.B \\&\\-\\-checks on|off\n\\&check every", ".I \\&tenon new op my_ops\n");
}
