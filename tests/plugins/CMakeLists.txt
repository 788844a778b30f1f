# Each goes in a folder of its own, tests/plugins/NAME/NAME.so, to be put on TENON_PLUGIN_PATH.
function(tenon_add_test_plugin name)
    add_library(test_plugin_${name} MODULE ${ARGN})
    target_link_libraries(test_plugin_${name} PRIVATE tenon m)
    set_target_properties(test_plugin_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
endfunction()

tenon_add_test_plugin(faulty faulty.c)
tenon_add_test_plugin(extras extras.c)
tenon_add_test_plugin(refused refused.c)
tenon_add_test_plugin(stranger stranger.c)

# What `tenon new` writes, built in place, and so under our warnings and sanitizers.
set(templates ${PROJECT_SOURCE_DIR}/tools/tenon/templates)
tenon_add_plugin(template_op NAME op
    ${templates}/op/op.c ${templates}/op/parameters.h ${templates}/op/kernels.cu)
tenon_add_plugin(template_backend NAME backend ${templates}/backend/backend.c)
set_target_properties(template_op template_backend PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/acme)

# The frozen headers come before today's.
tenon_add_test_plugin(veteran veteran.c)
target_include_directories(test_plugin_veteran BEFORE PRIVATE abi_1)

# The op guide's blocks, joined by the file that each names, are a plugin.
include(code_blocks.cmake)
set(guide ${PROJECT_SOURCE_DIR}/docs/writing-an-op.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${guide})
set(guide_files "")
foreach(name normalize.c rows.h normalize.cu)
    file(READ ${guide} page)
    set(code "")
    next_code_block(page "[a-z]+ ${name}" block)
    while(NOT block STREQUAL "")
        string(APPEND code "${block}\n")
        next_code_block(page "[a-z]+ ${name}" block)
    endwhile()
    file(CONFIGURE OUTPUT guide/${name} CONTENT "@code@" @ONLY)
    list(APPEND guide_files ${CMAKE_CURRENT_BINARY_DIR}/guide/${name})
endforeach()
tenon_add_plugin(guide_op NAME normalize ${guide_files})
set_target_properties(guide_op PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/guide)

# The backend guide quotes the template, which is built above.
add_test(NAME plugins/backend_guide COMMAND ${CMAKE_COMMAND}
    -DPAGE=${PROJECT_SOURCE_DIR}/docs/writing-a-backend.md -DCODE=${templates}/backend/backend.c
    -P ${CMAKE_CURRENT_SOURCE_DIR}/code_blocks.cmake)
set_tests_properties(plugins/backend_guide PROPERTIES LABELS checkout)

tenon_add_test_program(test_plugins authoring.c files.c registration.c shipped.c)
add_dependencies(test_plugins tenon_runtime tenon_command counting_sort template_op template_backend
    guide_op test_plugin_veteran test_plugin_faulty test_plugin_extras
    test_plugin_refused)
add_test(NAME plugins COMMAND test_plugins)
set_tests_properties(plugins PROPERTIES ENVIRONMENT TENON_BACKEND=cpu)

add_test(NAME plugins/installed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed.sh
    ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} $<BOOL:${TENON_HAVE_CUDA}> ${TENON_FASHION_MNIST})
set_tests_properties(plugins/installed PROPERTIES LABELS "checkout;slow")

if(TENON_HAVE_CUDA)
    tenon_add_test_program(test_plugins_cuda cuda.c shipped.c)
    target_link_libraries(test_plugins_cuda PRIVATE CUDA::cudart)
    add_test(NAME plugins/cuda COMMAND ${PROJECT_SOURCE_DIR}/tests/backends/cuda/on-device
        ${PROJECT_BINARY_DIR}/bin/tenon $<TARGET_FILE:test_plugins_cuda>)
    add_test(NAME plugins/guide_cuda COMMAND ${PROJECT_SOURCE_DIR}/tests/backends/cuda/on-device
        ${PROJECT_BINARY_DIR}/bin/tenon ${PROJECT_BINARY_DIR}/bin/tenon check --backend cuda
        --op acme.normalize --require-kernel --case 0 --plugin $<TARGET_FILE:guide_op>)
    set_tests_properties(plugins/cuda PROPERTIES LABELS cuda)
    set_tests_properties(plugins/guide_cuda PROPERTIES LABELS "cuda;slow")
    set_tests_properties(plugins/cuda plugins/guide_cuda PROPERTIES
        ENVIRONMENT TENON_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/backends/cuda/cache)
endif()
