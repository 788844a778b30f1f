# Run by `cmake --install`, to finish a wheel's tree. A wheel holds no links, and a copy of libtenon
# in place of each would be a second registry. So one file stays, under its SONAME.
set(lib "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib")
file(REAL_PATH "${lib}/libtenon.so" library)
file(READ_SYMLINK "${lib}/libtenon.so" soname)
get_filename_component(full_name "${library}" NAME)

file(GLOB_RECURSE files "${lib}/*")
foreach(file IN LISTS files)
    if(IS_SYMLINK "${file}")
        file(REMOVE "${file}")
    endif()
endforeach()
file(RENAME "${library}" "${lib}/${soname}")
file(WRITE "${lib}/libtenon.so" "INPUT(${soname})\n") # a linker script, for -ltenon

file(GLOB exports "${lib}/cmake/Tenon/TenonExports-*.cmake")
foreach(file IN LISTS exports)
    file(READ "${file}" text)
    string(REPLACE "${full_name}" "${soname}" text "${text}")
    file(WRITE "${file}" "${text}")
endforeach()
