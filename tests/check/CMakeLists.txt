# The backend `planted` is ref's kernels, compiled to call its own arithmetic.
set(ref ${PROJECT_SOURCE_DIR}/backends/ref)
tenon_add_test_plugin(planted planted/arithmetic.c planted/backend.c planted/named.c
    ${ref}/kernels.c ${ref}/scalar.c)
foreach(step load load_each store apply apply_each)
    set_property(SOURCE ${ref}/kernels.c APPEND PROPERTY
        COMPILE_DEFINITIONS ref_${step}=planted_${step})
endforeach()
target_include_directories(test_plugin_planted PRIVATE ${ref})
set_target_properties(test_plugin_planted PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/plugins/planted)

pkg_check_modules(Jansson REQUIRED IMPORTED_TARGET jansson)
tenon_add_test_program(test_check allclose.c common.c faults.c files.c reports.c runs.c)
target_link_libraries(test_check PRIVATE PkgConfig::Jansson)
foreach(part allclose faults files hangs reports runs)
    add_test(NAME check/${part} COMMAND test_check --filter ${part}/*)
endforeach()
set_tests_properties(check/allclose check/faults check/hangs PROPERTIES LABELS slow)

add_test(NAME check/browser COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/browser
    $<TARGET_FILE:tenon_command> $<TARGET_FILE:test_plugin_planted>)
set_tests_properties(check/browser PROPERTIES LABELS "checkout;slow" SKIP_RETURN_CODE 77)

# The guide's plugin, the same with the guide's fix, and its program.
set(page ${PROJECT_SOURCE_DIR}/docs/wrong-results.md)
set(guide ${CMAKE_CURRENT_BINARY_DIR}/wrong-results)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
string(REGEX MATCH "```c\n(#include <tenon/plugin.h>[^`]*)```" block "${text}")
set(speedy "${CMAKE_MATCH_1}")
string(REGEX MATCH "```diff\n-([^\n]*)\n\\+([^\n]*)" block "${text}")
string(REPLACE "${CMAKE_MATCH_1}" "${CMAKE_MATCH_2}" fixed "${speedy}")
foreach(name speedy fixed)
    file(CONFIGURE OUTPUT ${name}.c CONTENT "${${name}}" @ONLY)
    tenon_add_test_plugin(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
    set_target_properties(test_plugin_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${guide}/${name})
endforeach()
string(REGEX MATCH "```c\n(#include <tenon/tenon.h>[^`]*)```" block "${text}")
file(CONFIGURE OUTPUT energy.c CONTENT "${CMAKE_MATCH_1}" @ONLY)
tenon_add_program(energy ${CMAKE_CURRENT_BINARY_DIR}/energy.c)
set_target_properties(energy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${guide})
add_test(NAME docs/wrong_results COMMAND ${PROJECT_SOURCE_DIR}/tests/docs/console ${page}
    $<TARGET_FILE:tenon_command> ${guide})
set_tests_properties(docs/wrong_results PROPERTIES LABELS "checkout;slow")
