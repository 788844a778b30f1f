# add_page_test(NAME PAGE EXPECTED-OUTPUT) builds and runs the first block of C in a page.
function(add_page_test name page expected)
    set(path ${PROJECT_SOURCE_DIR}/${page})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    string(REGEX MATCH "```c\n([^`]*)```" block "${text}")
    file(CONFIGURE OUTPUT ${name}.c CONTENT "${CMAKE_MATCH_1}" @ONLY)
    tenon_add_program(page_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
    set_target_properties(page_${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    add_test(NAME docs/${name}
        COMMAND sh -c "out=$(\"$0\") && echo \"$out\" | grep -- \"$1\"" $<TARGET_FILE:page_${name}> ${expected})
    set_tests_properties(docs/${name} PROPERTIES ENVIRONMENT TENON_BACKEND=cpu)
endfunction()

add_page_test(readme README.md "5\\. 5\\. 5\\.")
add_page_test(layers docs/layers.md "blocks.0.self_attn.in_proj_weight")
add_page_test(training docs/training.md "loss 0.00")
add_page_test(graphs docs/graphs.md "\\[3\\.\\]")
add_page_test(files docs/files.md "^inf nan -0\\.0$")
add_page_test(sparse docs/sparse.md "^(7, 5)  *6\\.")
add_page_test(programming docs/programming.md "slope 3.000")
add_page_test(live_check docs/live-check.md "checked 2 ops on cpu:0 against ref:0: 0 failed")
add_page_test(drift docs/drift.md "Rounding explains it")
add_page_test(profiler docs/profiler.md "matmul: 2000000 operations")
add_page_test(plugins docs/plugins.md "slope 12")

# The same program, on the backend with the planted fault, prints the README's line.
file(STRINGS ${PROJECT_SOURCE_DIR}/README.md alarm REGEX "^relu: ")
add_test(NAME docs/readme_fault
    COMMAND sh -c "\"$0\" 2>&1 | grep -F -- \"\${1:?}\"" $<TARGET_FILE:page_readme> "${alarm}")
set(faulty TENON_PLUGIN_PATH=${PROJECT_BINARY_DIR}/tests/plugins/faulty TENON_BACKEND=faulty)
set_tests_properties(docs/readme_fault PROPERTIES
    ENVIRONMENT "${faulty};TENON_TEST_FAULT=one_element;TENON_CHECK=ref")

add_test(NAME docs/ops COMMAND sh -c
    "\"$0\" ops --markdown | diff \"$1\" - || { echo 'run scripts/op-reference'; exit 1; }"
    $<TARGET_FILE:tenon_command> ${PROJECT_SOURCE_DIR}/docs/ops.md)
set_tests_properties(docs/ops PROPERTIES LABELS checkout)

# Each row of the page that starts with code becomes ROW(call, "result").
set(page ${PROJECT_SOURCE_DIR}/docs/other-libraries.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(STRINGS ${page} rows REGEX "^\\| `")
list(TRANSFORM rows REPLACE "^\\|[^|]*\\| `([^`]*)` \\| ([^|]*) \\|$" "ROW(\"\\2\", \\1)")
list(JOIN rows ";\n" rows)
file(CONFIGURE OUTPUT rows.inc CONTENT "${rows};\n" @ONLY)
tenon_add_test_program(test_other_libraries other_libraries.c)
target_include_directories(test_other_libraries PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME docs/other_libraries COMMAND test_other_libraries)
set_tests_properties(docs/other_libraries PROPERTIES ENVIRONMENT TENON_BACKEND=cpu)
