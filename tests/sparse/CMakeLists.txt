# make_sparse_fixtures.py has SciPy write the fixtures. Each test runs in a folder that holds a copy of them.
tenon_add_test_program(test_sparse
    ../io/scratch.c commands.c files.c gradients.c kernels.c meaning.c refusals.c scale.c scipy.c)
add_dependencies(test_sparse pagerank tenon_command)

# add_sparse_test(NAME BACKEND SUITES [LABEL]...)
function(add_sparse_test name backend suites)
    add_test(NAME sparse/${name} COMMAND test_sparse --filter "@(${suites})/*")
    set_tests_properties(sparse/${name} PROPERTIES LABELS "${ARGN}"
        ENVIRONMENT "TENON_FIXTURES=${CMAKE_CURRENT_SOURCE_DIR}/fixtures;TENON_BACKEND=${backend}")
endfunction()

add_sparse_test(cpu cpu "commands|files|gradients|kernels|meaning|refusals|scipy")
add_sparse_test(ref ref "gradients|meaning|scipy" slow) # the sanitizers meet these on cpu
add_sparse_test(scale cpu scale slow)
