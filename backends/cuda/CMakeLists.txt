set(kernels parameters.h prelude.cu opcodes.cu access.cu program.cu map.cu transpose.cu fold.cu
    reduce.cu indices.cu gather.cu scatter.cu sorted_scatter.cu sort.cu)
list(APPEND kernels named_parameters.h named.cu rows.cu softmax.cu norms.cu windows.cu scan.cu
    argsort.cu)
list(TRANSFORM kernels PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/kernels/)
add_custom_command(OUTPUT kernel_texts.c
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=kernel_texts.c "-DINPUTS=${kernels}"
        -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
    DEPENDS ${kernels} embed.cmake VERBATIM)

# What needs no driver, so that the tests can compile kernels without one.
add_library(tenon_cuda_compiler STATIC libraries.c source.c compile.c cache.c kernel_texts.c)
target_include_directories(tenon_cuda_compiler INTERFACE .)
target_include_directories(tenon_cuda_compiler SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(tenon_cuda_compiler PRIVATE
    "TENON_CUDA_LIBRARY_DIR=\"${CUDAToolkit_LIBRARY_DIR}\"")
target_link_libraries(tenon_cuda_compiler PUBLIC tenon Threads::Threads ${CMAKE_DL_LIBS})

tenon_add_backend(cuda plugin.c device.c memory.c kernel.c space.c map.c reduce.c matmul.c
    scatter.c foreign.c)
target_link_libraries(tenon_cuda PRIVATE tenon_cuda_compiler)

target_sources(tenon_cuda_compiler PRIVATE named/methods.c)
target_sources(tenon_cuda PRIVATE named/job.c named/softmax.c named/norms.c named/windows.c
    named/sequences.c)
