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
