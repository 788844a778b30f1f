add_library(bench_cases STATIC cases.c gpt_cases.c plugin_cases.c sparse_cases.c)
target_link_libraries(bench_cases PUBLIC tenon m gpt2_network)
add_dependencies(bench_cases swiglu)

tenon_add_program(tenon_bench worker.c)
tenon_add_program(tenon_live_cost live_cost.c)
tenon_add_program(tenon_startup startup.c)
tenon_add_program(tenon_compile compile.c)
tenon_add_program(tenon_ceilings ceilings.c)
set_target_properties(tenon_bench tenon_live_cost tenon_startup tenon_compile tenon_ceilings
    PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_link_libraries(tenon_bench PRIVATE bench_cases)
target_link_libraries(tenon_live_cost PRIVATE bench_cases)
