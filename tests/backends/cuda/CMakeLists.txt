set(on_device ${CMAKE_CURRENT_SOURCE_DIR}/on-device ${PROJECT_BINARY_DIR}/bin/tenon)

foreach(name nvrtc no_driver)
    tenon_add_test_program(test_cuda_${name} test_${name}.c)
    add_test(NAME cuda_${name} COMMAND test_cuda_${name})
endforeach()
foreach(name variants device cache)
    tenon_add_test_program(test_cuda_${name} test_${name}.c twins.c)
    add_test(NAME cuda_${name} COMMAND ${on_device} $<TARGET_FILE:test_cuda_${name}>)
endforeach()
add_test(NAME cuda_check COMMAND
    ${on_device} ${CMAKE_CURRENT_SOURCE_DIR}/check-ops ${PROJECT_BINARY_DIR}/bin/tenon cuda)

target_link_libraries(test_cuda_nvrtc PRIVATE tenon_cuda_compiler)
set(plugins ${PROJECT_SOURCE_DIR}/plugins)
file(GLOB plugin_kernels ${plugins}/swiglu/*.cu ${plugins}/swiglu/*.h ${plugins}/selective_scan/*.cu
    ${plugins}/selective_scan/*.h)
set_source_files_properties(test_nvrtc.c PROPERTIES
    OBJECT_DEPENDS "${plugin_kernels}" COMPILE_OPTIONS "-Wa,-I${plugins};-fno-lto")
target_link_libraries(test_cuda_cache PRIVATE tenon_cuda_compiler)
target_link_options(test_cuda_cache PRIVATE LINKER:--export-dynamic-symbol=writev
    LINKER:--wrap=malloc)
target_link_libraries(test_cuda_device PRIVATE Threads::Threads)
target_link_libraries(test_cuda_no_driver PRIVATE ${CMAKE_DL_LIBS})

set_tests_properties(cuda_no_driver cuda_variants cuda_device cuda_cache PROPERTIES LABELS cuda)
set_tests_properties(cuda_nvrtc PROPERTIES LABELS "cuda;slow")
set_tests_properties(cuda_check PROPERTIES LABELS "cuda;slow;bundle_part")
set_tests_properties(cuda_variants cuda_device cuda_check PROPERTIES
    ENVIRONMENT TENON_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

tenon_add_test_program(test_cuda_toolkit test_toolkit.c)
target_link_libraries(test_cuda_toolkit PRIVATE tenon_cuda_compiler)
add_test(NAME cuda_toolkit COMMAND test_cuda_toolkit)
set_tests_properties(cuda_toolkit PROPERTIES LABELS "cuda;checkout;slow")

tenon_add_test_program(test_cuda_named test_named.c twins.c)
add_test(NAME cuda_named COMMAND ${on_device} $<TARGET_FILE:test_cuda_named>)
set_tests_properties(cuda_named PROPERTIES LABELS cuda
    ENVIRONMENT TENON_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

tenon_add_test_program(test_cuda_graph test_graph.c ../../graph/graphs.c)
add_test(NAME cuda_graph COMMAND ${on_device} $<TARGET_FILE:test_cuda_graph>)
add_test(NAME cuda_graph_suite COMMAND
    ${on_device} ${PROJECT_BINARY_DIR}/bin/tenon check --suite graphs --backend cuda)
set_tests_properties(cuda_graph PROPERTIES LABELS cuda)
set_tests_properties(cuda_graph_suite PROPERTIES LABELS "cuda;slow"
    ENVIRONMENT TENON_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)

# This one needs the emulator's counts and settings, so it never runs on a GPU.
tenon_add_test_program(test_cuda_emulated test_emulated.c twins.c)
target_include_directories(test_cuda_emulated PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(test_cuda_emulated PRIVATE emulator_cudart gpt2_network)
add_test(NAME cuda_emulated COMMAND tenon_command emulate -- $<TARGET_FILE:test_cuda_emulated>)
set_tests_properties(cuda_emulated PROPERTIES LABELS "cuda;slow"
    ENVIRONMENT TENON_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
