# Op plugins, written as an outsider would write them. Each folder uses tenon_add_plugin and, to be
# installed and loaded by default, tenon_bundle_plugin.
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
