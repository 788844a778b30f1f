# Compiler settings, and one function for each kind of target.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME tenon)

# The build folder has the layout of an installation, and either may be moved.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(TENON_PLUGIN_DIR ${PROJECT_BINARY_DIR}/lib/tenon)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -ffp-contract=off
    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
# A project that contains Tenon may have chosen no build type, and wants fast kernels all the same.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    add_compile_options(-O3 -DNDEBUG)
endif()
# RUNPATH, unlike RPATH, yields to LD_LIBRARY_PATH, by which the emulator stands in for CUDA.
add_link_options(LINKER:--enable-new-dtags LINKER:--as-needed)
if(TENON_WERROR)
    add_compile_options(-Werror)
endif()
if(TENON_SANITIZE)
    add_compile_options(-fsanitize=address,undefined,float-cast-overflow
        -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()
# Clang, unlike GCC, does not announce AddressSanitizer by a macro, and objects to NULL + 0.
if(TENON_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link -D__SANITIZE_ADDRESS__
        -fno-sanitize=pointer-overflow
        -fsanitize-coverage-allowlist=${PROJECT_SOURCE_DIR}/tests/fuzz/coverage.txt)
endif()

# What a project that contains Tenon links: the library, with the plugins that it loads.
add_library(tenon_runtime INTERFACE)
target_link_libraries(tenon_runtime INTERFACE tenon)
add_library(Tenon::tenon ALIAS tenon_runtime)
include(TenonPlugin)

# tenon_add_backend(NAME SOURCE...) makes the target tenon_NAME, the plugin lib/tenon/NAME.so.
function(tenon_add_backend name)
    add_library(tenon_${name} MODULE ${ARGN})
    target_link_libraries(tenon_${name} PRIVATE tenon m)
    set_target_properties(tenon_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
        LIBRARY_OUTPUT_DIRECTORY ${TENON_PLUGIN_DIR} INSTALL_RPATH "$ORIGIN/..")
    install(TARGETS tenon_${name} DESTINATION lib/tenon)
    add_dependencies(tenon_runtime tenon_${name})
endfunction()

# tenon_bundle_plugin(TARGET) puts a plugin from tenon_add_plugin where the library loads it.
function(tenon_bundle_plugin target)
    set_target_properties(${target} PROPERTIES
        LIBRARY_OUTPUT_DIRECTORY ${TENON_PLUGIN_DIR} INSTALL_RPATH "$ORIGIN/..")
    install(TARGETS ${target} DESTINATION lib/tenon)
    add_dependencies(tenon_runtime ${target})
endfunction()

# tenon_add_program(NAME SOURCE...) makes bin/NAME.
function(tenon_add_program name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE tenon m)
    set_target_properties(${name} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
endfunction()

# tenon_add_test_program(NAME SOURCE...) makes the Criterion program tests/bin/NAME.
function(tenon_add_test_program name)
    tenon_add_program(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE tenon_test_support)
    set_target_properties(${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endfunction()
