file(GLOB sources CONFIGURE_DEPENDS *.c */*.c)
add_library(tenon SHARED ${sources})
target_include_directories(tenon
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
    PRIVATE .)
pkg_check_modules(FileFormats REQUIRED IMPORTED_TARGET jansson libzip zlib)
find_library(TENON_CSV_LIBRARY csv REQUIRED)
target_link_libraries(tenon PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m PkgConfig::FileFormats
    ${TENON_CSV_LIBRARY})
set_target_properties(tenon PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

# The library stays mapped once it is loaded, since pool threads and plugins run its code. Its calls
# to its own functions go to them directly.
target_compile_options(tenon PRIVATE -fno-semantic-interposition)
target_link_options(tenon PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)

# An eager op crosses a dozen small functions in as many files.
if(NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
    include(CheckIPOSupported)
    check_ipo_supported(RESULT inlines_across_files LANGUAGES C)
    set_target_properties(tenon PROPERTIES
        INTERPROCEDURAL_OPTIMIZATION_RELEASE ${inlines_across_files})
endif()
