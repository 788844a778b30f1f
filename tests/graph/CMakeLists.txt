file(GLOB sources CONFIGURE_DEPENDS *.c)
tenon_add_test_program(test_graph ${sources})
add_test(NAME graph COMMAND test_graph)
set_tests_properties(graph PROPERTIES ENVIRONMENT TENON_BACKEND=cpu)

add_test(NAME graph_suite COMMAND tenon_command check --suite graphs --backend cpu)
