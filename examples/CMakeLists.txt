tenon_add_program(pagerank pagerank/main.c)

find_package(ZLIB REQUIRED)
set(TENON_FASHION_MNIST /usr/share/datasets/fashion-mnist
    CACHE PATH "The folder of Fashion-MNIST's four IDX files")

add_library(example_training STATIC common/training.c)
target_include_directories(example_training PUBLIC common)
target_link_libraries(example_training PUBLIC tenon)

tenon_add_program(fashion_mnist fashion_mnist/main.c fashion_mnist/dataset.c fashion_mnist/models.c
    fashion_mnist/options.c fashion_mnist/progress.c)
target_link_libraries(fashion_mnist PRIVATE example_training ZLIB::ZLIB)
target_compile_definitions(fashion_mnist PRIVATE DEFAULT_DATA="${TENON_FASHION_MNIST}")
add_subdirectory(gpt2)
