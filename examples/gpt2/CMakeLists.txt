pkg_check_modules(Jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(Pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)

# The benchmarks share the network, and the tests the handling of text.
add_library(gpt2_network STATIC model.c)
add_library(gpt2_text STATIC files.c tokenizer.c utf8.c vocabulary.c)
target_link_libraries(gpt2_network PUBLIC tenon m)
target_link_libraries(gpt2_text PUBLIC tenon PkgConfig::Jansson PRIVATE PkgConfig::Pcre2)
target_include_directories(gpt2_network PUBLIC ..)
target_include_directories(gpt2_text PUBLIC ..)

tenon_add_program(gpt2
    config.c folder.c generate.c main.c options.c score.c step_log.c train.c trainer.c)
target_link_libraries(gpt2 PRIVATE example_training gpt2_network gpt2_text ZLIB::ZLIB)
