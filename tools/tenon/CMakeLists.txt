pkg_check_modules(Jansson REQUIRED IMPORTED_TARGET jansson)
file(GLOB sources CONFIGURE_DEPENDS *.c)

# The target's own name is the library's.
tenon_add_program(tenon_command ${sources} ../emulator/common/settings.c)
set_target_properties(tenon_command PROPERTIES OUTPUT_NAME tenon)
target_link_libraries(tenon_command PRIVATE PkgConfig::Jansson)

file(GLOB templates CONFIGURE_DEPENDS templates/*/*)
set_source_files_properties(new.c PROPERTIES
    OBJECT_DEPENDS "${templates}" INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR})
