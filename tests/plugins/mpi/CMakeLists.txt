tenon_add_program(test_collectives collectives.c)
set_target_properties(test_collectives PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_test(NAME mpi/collectives
    COMMAND ${PROJECT_BINARY_DIR}/tests/bin/ranks 3 $<TARGET_FILE:test_collectives>)
set_tests_properties(mpi/collectives PROPERTIES ENVIRONMENT TENON_BACKEND=cpu SKIP_RETURN_CODE 77)

if(TENON_HAVE_CUDA)
    add_test(NAME mpi/emulated COMMAND ${PROJECT_BINARY_DIR}/tests/bin/ranks 3
        $<TARGET_FILE:tenon_command> emulate --devices 3 -- $<TARGET_FILE:test_collectives> gpus)
    set_tests_properties(mpi/emulated PROPERTIES
        ENVIRONMENT "TENON_BACKEND=auto;TENON_FALLBACK=error" SKIP_RETURN_CODE 77)
endif()
