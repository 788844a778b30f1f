# find_package(Tenon) gives the library Tenon::tenon, the program Tenon::command and the function
# tenon_add_plugin. Tenon_PLUGIN_DIR is the folder whose plugins are always loaded.
include("${CMAKE_CURRENT_LIST_DIR}/TenonExports.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/TenonPlugin.cmake")
get_filename_component(Tenon_PLUGIN_DIR "${CMAKE_CURRENT_LIST_DIR}/../../tenon" ABSOLUTE)
