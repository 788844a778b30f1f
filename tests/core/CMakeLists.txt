# What ops mean is tested on each backend that runs on the host. The rest chooses its own.
file(GLOB op_tests CONFIGURE_DEPENDS ops/*.c autograd/*.c)
tenon_add_test_program(test_ops ${op_tests})
foreach(backend ref cpu)
    add_test(NAME ops_${backend} COMMAND test_ops)
    set_tests_properties(ops_${backend} PROPERTIES ENVIRONMENT TENON_BACKEND=${backend})
endforeach()
# The sanitizers meet these cases on cpu, and ref and the lowerings wherever they are the oracle.
set_tests_properties(ops_ref PROPERTIES LABELS slow)
if(TENON_HAVE_CUDA)
    add_test(NAME ops_cuda COMMAND ${PROJECT_SOURCE_DIR}/tests/backends/cuda/on-device
        ${PROJECT_BINARY_DIR}/bin/tenon $<TARGET_FILE:test_ops> --filter "@(rules|attention_memory)/*")
    set_tests_properties(ops_cuda PROPERTIES LABELS "cuda;slow" FAIL_REGULAR_EXPRESSION "Tested: 0"
        ENVIRONMENT TENON_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/backends/cuda/cache)
endif()

tenon_add_test_program(test_odd_calls odd_calls.c)
target_include_directories(test_odd_calls PRIVATE ${PROJECT_SOURCE_DIR}/core)
add_test(NAME odd_calls COMMAND test_odd_calls 300)
set_tests_properties(odd_calls PROPERTIES ENVIRONMENT TENON_BACKEND=cpu)

file(GLOB runtime_tests CONFIGURE_DEPENDS base/*.c device/*.c tensor/*.c dispatch/*.c check/*.c)
tenon_add_test_program(test_runtime ${runtime_tests})
target_link_libraries(test_runtime PRIVATE ${CMAKE_DL_LIBS})
add_test(NAME runtime COMMAND test_runtime)
set_tests_properties(runtime PROPERTIES ENVIRONMENT TENON_BACKEND=cpu)

add_subdirectory(nn)

add_test(NAME gradients COMMAND tenon_command check --suite grads --backend ref)

tenon_add_test_program(test_huge huge.c)
add_test(NAME huge COMMAND test_huge --verbose)
set_tests_properties(huge PROPERTIES ENVIRONMENT TENON_BACKEND=cpu LABELS slow)
