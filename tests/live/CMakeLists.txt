pkg_check_modules(Jansson REQUIRED IMPORTED_TARGET jansson)

# The program that the commands are given to watch.
tenon_add_program(watched watched.c)
set_target_properties(watched PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

tenon_add_test_program(test_live check.c commands.c drift.c estimates.c graphs.c profile.c scratch.c)
target_link_libraries(test_live PRIVATE PkgConfig::Jansson)
add_dependencies(test_live watched)
add_test(NAME live COMMAND test_live)
set_tests_properties(live PROPERTIES ENVIRONMENT TENON_BACKEND=cpu)
