# add_page_test(NAME PAGE WORD EXPECTED-OUTPUT) builds and runs a page's first block of C with that word.
function(add_page_test name page word expected)
    set(path ${PROJECT_SOURCE_DIR}/${page})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    string(REGEX MATCH "```c\n([^`]*${word}[^`]*)```" block "${text}")
    file(CONFIGURE OUTPUT ${name}.c CONTENT "${CMAKE_MATCH_1}" @ONLY)
    tenon_add_program(page_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
    set_target_properties(page_${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    add_test(NAME docs/${name}
        COMMAND sh -c "out=$(\"$0\") && echo \"$out\" | grep -- \"$1\"" $<TARGET_FILE:page_${name}> ${expected})
    set_tests_properties(docs/${name} PROPERTIES ENVIRONMENT TENON_BACKEND=cpu)
endfunction()

add_page_test(readme README.md main "5\\. 5\\. 5\\.")
add_page_test(programming docs/programming.md main "slope 3.000")
add_page_test(training docs/training.md tn_optimizer "loss 0.00")
add_page_test(decoding docs/training.md tn_kv_cache "blocks.0.self_attn.in_proj_weight")
add_page_test(graphs docs/graphs.md main "\\[3\\.\\]")
add_page_test(files docs/files.md main "^inf nan -0\\.0$")
add_page_test(sparse docs/sparse.md main "^(7, 5)  *6\\.")
add_page_test(own_op docs/writing-an-op.md tn_plugin_register "slope 12")

# The README's commands as they stand, in a folder that looks like the top of a checkout.
set(top ${CMAKE_CURRENT_BINARY_DIR}/top)
file(MAKE_DIRECTORY ${top}/build/tests)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${top}/include SYMBOLIC)
file(CREATE_LINK ../readme.c ${top}/first.c SYMBOLIC)
file(CREATE_LINK ../../../../lib ${top}/build/lib SYMBOLIC)
file(CREATE_LINK ../../../../plugins ${top}/build/tests/plugins SYMBOLIC)
add_test(NAME docs/readme_commands COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/console
    ${PROJECT_SOURCE_DIR}/README.md $<TARGET_FILE:tenon_command> ${top})
set_tests_properties(docs/readme_commands PROPERTIES LABELS "checkout;slow")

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
