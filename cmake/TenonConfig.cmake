# find_package(Tenon) gives the library Tenon::tenon, the program Tenon::command and the function
# tenon_add_plugin. Tenon_PLUGIN_DIR is the folder whose plugins are always loaded.

# This file may have been found through a link, as from /lib to /usr/lib, that is in no prefix.
get_filename_component(_tenon_folder "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
include("${_tenon_folder}/TenonExports.cmake")
include("${_tenon_folder}/TenonPlugin.cmake")
get_filename_component(Tenon_PLUGIN_DIR "${_tenon_folder}/../../tenon" ABSOLUTE)
unset(_tenon_folder)
