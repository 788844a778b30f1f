# Everything that depends on the instruction set runs under each one.

tenon_add_test_program(cpu_kernels_test launches.c noise.c kernels_test.c maths_test.c large_test.c
    named_test.c)
target_link_libraries(cpu_kernels_test PRIVATE ${CMAKE_DL_LIBS})
tenon_add_test_program(cpu_host_test host_test.c)

function(tenon_add_isa_test name isa)
    add_test(NAME cpu.${name}.${isa}
        COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/with_isa.sh ${isa} ${ARGN})
    set_tests_properties(cpu.${name}.${isa} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

foreach(isa avx512 avx2 baseline)
    tenon_add_isa_test(check ${isa} $<TARGET_FILE:tenon_command> check --backend cpu)
    tenon_add_isa_test(kernels ${isa} $<TARGET_FILE:cpu_kernels_test>)
endforeach()

# The sanitizers meet the portable loops in `kernels`, and the whole suite on the widest.
set_tests_properties(cpu.check.baseline PROPERTIES LABELS slow)

add_test(NAME cpu.host COMMAND cpu_host_test)
set_tests_properties(cpu.host PROPERTIES ENVIRONMENT TENON_BACKEND=cpu)

# A file with OpenBLAS's name that is no library, found before the real one.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/broken_openblas/libopenblas.so.0 "not a library\n")
tenon_add_test_program(cpu_no_openblas_test no_openblas_test.c)
add_test(NAME cpu.no_openblas COMMAND cpu_no_openblas_test)
set_tests_properties(cpu.no_openblas PROPERTIES ENVIRONMENT
    "TENON_BACKEND=cpu;LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/broken_openblas")
