# scripts/test gives an interpreter that has requirements.txt. The tests that need PyTorch run if
# that one has it too.
find_program(TENON_TEST_PYTHON python3 DOC "The Python that runs the package's tests")

set(environment TENON_BACKEND=cpu TENON_TEST_BUILD=${PROJECT_BINARY_DIR})
if(TENON_SANITIZE)
    # Python is built without the sanitizers, and frees little at its exit.
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
        OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
    list(APPEND environment TENON_TEST_PRELOAD=${asan})
endif()

# add_python_test(NAME LABELS FILE...) runs test_FILE.py for each.
function(add_python_test name labels)
    list(TRANSFORM ARGN REPLACE ".+" "test_\\0.py" OUTPUT_VARIABLE files)
    add_test(NAME python/${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
        COMMAND ${launcher} ${CMAKE_CURRENT_SOURCE_DIR}/run ${TENON_TEST_PYTHON} ${files})
    set_tests_properties(python/${name} PROPERTIES
        LABELS "checkout;${labels}" ENVIRONMENT "${environment}" SKIP_RETURN_CODE 77)
endfunction()

add_python_test(package "" tensors sharing autograd compile optim files checker devices misuse)
add_python_test(standard slow standard indexing)
add_python_test(programs slow programs pytorch)
if(TENON_HAVE_CUDA)
    set(launcher $<TARGET_FILE:tenon_command> emulate --)
    list(APPEND environment TENON_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/backends/cuda/cache)
    add_python_test(cuda slow cuda)
endif()
