tenon_add_program(tenon_bench cases.c sparse_cases.c worker.c)
tenon_add_program(tenon_startup startup.c)
tenon_add_program(tenon_compile compile.c)
tenon_add_program(tenon_ceilings ceilings.c)
set_target_properties(tenon_bench tenon_startup tenon_compile tenon_ceilings PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_sources(tenon_bench PRIVATE gpt_cases.c plugin_cases.c)
target_link_libraries(tenon_bench PRIVATE gpt2_network)
add_dependencies(tenon_bench swiglu)
