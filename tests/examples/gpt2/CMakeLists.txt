# make_tiny_models.py has transformers write the fixtures.
tenon_add_test_program(test_gpt2 ../fixture.c generate.c program.c ranks.c text.c train.c)
target_link_libraries(test_gpt2 PRIVATE gpt2_text ZLIB::ZLIB)
add_dependencies(test_gpt2 gpt2)

# add_gpt2_test(SUITE [LABEL]...)
function(add_gpt2_test suite)
    add_test(NAME gpt2/${suite} COMMAND test_gpt2 --filter ${suite}/*)
    set_tests_properties(gpt2/${suite} PROPERTIES LABELS "${ARGN}"
        ENVIRONMENT TENON_FIXTURES=${CMAKE_CURRENT_SOURCE_DIR}/fixtures)
endfunction()

add_gpt2_test(generate)
add_gpt2_test(ranks slow)
add_gpt2_test(text)
add_gpt2_test(train)
if(TENON_HAVE_CUDA)
    add_gpt2_test(emulated slow)
endif()
