# The folder 1 holds files as format version 1 wrote them. They are never written again.
find_package(ZLIB REQUIRED)
tenon_add_test_program(test_formats limits.c reserved.c versions.c
    ../fuzz/corpus.c ../io/scratch.c)
target_link_libraries(test_formats PRIVATE fuzz_targets ZLIB::ZLIB)
foreach(part corpus limits reserved versions)
    add_test(NAME formats/${part} COMMAND test_formats --filter ${part}/*)
    set_tests_properties(formats/${part} PROPERTIES ENVIRONMENT "TENON_BACKEND=cpu;\
TENON_FIXTURES=${CMAKE_CURRENT_SOURCE_DIR}/1;TENON_CORPUS=${PROJECT_SOURCE_DIR}/tests/fuzz/corpus")
endforeach()
# A reader that worked through input past a limit would take hours over some of it.
set_tests_properties(formats/limits PROPERTIES TIMEOUT 300)
