# scripts/fuzz runs the fuzzer. Every build replays the corpus through the same targets.
add_library(fuzz_targets OBJECT targets.c)
target_include_directories(fuzz_targets PUBLIC .. PRIVATE ${PROJECT_SOURCE_DIR}/core)
target_link_libraries(fuzz_targets PUBLIC gpt2_text)

# Only Clang can link the fuzzer, but every build compiles it.
add_library(fuzz_driver OBJECT fuzzer.c mutator.c)
target_link_libraries(fuzz_driver PRIVATE fuzz_targets)
if(TENON_FUZZ)
    tenon_add_program(fuzzer)
    target_link_libraries(fuzzer PRIVATE fuzz_driver fuzz_targets)
    target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzer tenon_ref tenon_cpu)
endif()
