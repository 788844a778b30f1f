# Plain programs: Criterion starts neither under ThreadSanitizer nor with another malloc.
add_library(tenon_stress_support STATIC workload.c)
target_link_libraries(tenon_stress_support PUBLIC tenon Threads::Threads)

function(tenon_add_stress_program name)
    tenon_add_program(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE tenon_stress_support)
    set_target_properties(${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    add_dependencies(${name} tenon_ref tenon_cpu test_plugin_extras test_plugin_faulty)
endfunction()

tenon_add_stress_program(test_allocations allocations.c heap.c scenarios.c)
target_link_libraries(test_allocations PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(test_allocations PRIVATE ${PROJECT_SOURCE_DIR}/tools)
set(stride $<IF:$<BOOL:${TENON_SANITIZE}>,5,1>)
add_test(NAME stress/allocations COMMAND test_allocations ${stride})
if(TENON_HAVE_CUDA)
    add_test(NAME stress/cuda_allocations
        COMMAND tenon_command emulate -- $<TARGET_FILE:test_allocations> ${stride} cuda)
    set_tests_properties(stress/cuda_allocations PROPERTIES LABELS cuda
        ENVIRONMENT TENON_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/backends/cuda/cache)
endif()

tenon_add_stress_program(test_sequences sequences.c draws.c moves.c)
add_test(NAME stress/sequences COMMAND test_sequences 0 500)

tenon_add_stress_program(test_threads threads.c)
add_test(NAME stress/threads COMMAND test_threads)

# These two look at glibc's own allocator and loader.
if(NOT TENON_SANITIZE)
    tenon_add_stress_program(test_long_runs long_runs.c)
    add_test(NAME stress/long_runs COMMAND test_long_runs)

    add_executable(test_unloading unloading.c)
    target_include_directories(test_unloading PRIVATE ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(test_unloading PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    set_target_properties(test_unloading PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    add_test(NAME stress/unloading COMMAND test_unloading $<TARGET_FILE:tenon>)
endif()
