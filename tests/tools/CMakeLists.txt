tenon_add_test_program(test_command command.c completion.c)
add_test(NAME command COMMAND test_command)
set_tests_properties(command PROPERTIES ENVIRONMENT TENON_BACKEND=cpu)
