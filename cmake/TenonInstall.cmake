# Installs the library, the command and the headers, with files for find_package and pkg-config.
# Every path in them is relative, so an installation may be moved. The build folder gets the same
# files, and serves as one too. Plugins and the emulator have their rules beside their targets.
include(CMakePackageConfigHelpers)

set_target_properties(tenon_command PROPERTIES EXPORT_NAME command)
add_executable(Tenon::command ALIAS tenon_command)
install(TARGETS tenon tenon_command EXPORT TenonExports
    LIBRARY DESTINATION lib RUNTIME DESTINATION bin)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tenon DESTINATION include)

set(package lib/cmake/Tenon)
set(built ${PROJECT_BINARY_DIR}/${package})
foreach(file TenonConfig.cmake TenonPlugin.cmake)
    configure_file(${CMAKE_CURRENT_LIST_DIR}/${file} ${built}/${file} COPYONLY)
    install(FILES ${built}/${file} DESTINATION ${package})
endforeach()
write_basic_package_version_file(${built}/TenonConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${built}/TenonConfigVersion.cmake DESTINATION ${package})
install(EXPORT TenonExports NAMESPACE Tenon:: DESTINATION ${package})
export(EXPORT TenonExports NAMESPACE Tenon:: FILE ${built}/TenonExports.cmake)

string(REPLACE " " "\\ " include_dir "${PROJECT_SOURCE_DIR}/include")
configure_file(${CMAKE_CURRENT_LIST_DIR}/tenon.pc.in lib/pkgconfig/tenon.pc @ONLY)
set(include_dir "\${prefix}/include")
configure_file(${CMAKE_CURRENT_LIST_DIR}/tenon.pc.in CMakeFiles/tenon.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/CMakeFiles/tenon.pc DESTINATION lib/pkgconfig)
