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
write_basic_package_version_file(${built}/TenonConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${built}/TenonConfigVersion.cmake DESTINATION ${package})
install(EXPORT TenonExports NAMESPACE Tenon:: DESTINATION ${package})
export(EXPORT TenonExports NAMESPACE Tenon:: FILE ${built}/TenonExports.cmake)

string(REPLACE " " "\\ " include_dir "${PROJECT_SOURCE_DIR}/include")
configure_file(${CMAKE_CURRENT_LIST_DIR}/tenon.pc.in lib/pkgconfig/tenon.pc @ONLY)
set(include_dir "\${prefix}/include")
configure_file(${CMAKE_CURRENT_LIST_DIR}/tenon.pc.in CMakeFiles/tenon.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/CMakeFiles/tenon.pc DESTINATION lib/pkgconfig)

install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CONTRIBUTING.md
    DESTINATION share/doc/tenon)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/tenon)

# tenon_install_output(FILE ARGUMENT...) installs what the command prints as share/FILE.
function(tenon_install_output file)
    set(path ${PROJECT_BINARY_DIR}/share/${file})
    get_filename_component(folder ${file} DIRECTORY)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/${folder})
    add_custom_command(OUTPUT ${path} COMMAND tenon_command ${ARGN} > ${path} DEPENDS tenon_command)
    target_sources(tenon_shell_files PRIVATE ${path})
    install(FILES ${path} DESTINATION share/${folder})
endfunction()

add_custom_target(tenon_shell_files ALL)
if(NOT CMAKE_CROSSCOMPILING)
    tenon_install_output(man/man1/tenon.1 --man-page)
    tenon_install_output(bash-completion/completions/tenon completion bash)
    tenon_install_output(zsh/site-functions/_tenon completion zsh)
    tenon_install_output(fish/vendor_completions.d/tenon.fish completion fish)
endif()

# All that is installed, without the tests and examples.
add_custom_target(tenon_installed)
add_dependencies(tenon_installed tenon_runtime tenon_shell_files)
set(folders plugins python)
if(TENON_HAVE_CUDA)
    list(APPEND folders tools/emulator)
endif()
while(folders)
    list(POP_FRONT folders folder)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    get_directory_property(below DIRECTORY ${folder} SUBDIRECTORIES)
    add_dependencies(tenon_installed tenon_command ${targets})
    list(APPEND folders ${below})
endwhile()
