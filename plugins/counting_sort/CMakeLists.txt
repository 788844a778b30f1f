# It changes how a built-in op runs, so it is loaded only when asked for.
tenon_add_plugin(counting_sort counting_sort.c)
set_target_properties(counting_sort PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${TENON_PLUGIN_DIR}/optional INSTALL_RPATH "$ORIGIN/../..")
install(TARGETS counting_sort DESTINATION lib/tenon/optional)
