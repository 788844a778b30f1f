# The Python package, in python/tenon of the build folder. The stable ABI has the buffer protocol
# from 3.11 on, so one extension serves that version and all later ones.
option(TENON_PYTHON "Build the Python package, if Python's headers are there" ${PROJECT_IS_TOP_LEVEL})
if(SKBUILD)
    find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
elseif(TENON_PYTHON)
    find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_Development.Module_FOUND)
    return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/tenon)
file(GLOB sources CONFIGURE_DEPENDS extension/*.c)
add_library(tenon_python MODULE ${sources})
target_compile_definitions(tenon_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(tenon_python PRIVATE Tenon::tenon Python::Module m)
set_target_properties(tenon_python PROPERTIES PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so
    LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")

file(GLOB modules CONFIGURE_DEPENDS tenon/*.py tenon/*.pyi tenon/py.typed)
add_custom_command(OUTPUT modules.stamp DEPENDS ${modules}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${package}
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${modules} ${package}
    COMMAND ${Python_EXECUTABLE} -m compileall -q ${package}
    COMMAND ${CMAKE_COMMAND} -E touch modules.stamp)
add_custom_target(tenon_python_modules DEPENDS modules.stamp)
add_dependencies(tenon_python tenon_python_modules)

# A wheel's package folder is the prefix. This component goes there after the others.
install(TARGETS tenon_python DESTINATION . COMPONENT wheel EXCLUDE_FROM_ALL)
install(SCRIPT ${PROJECT_SOURCE_DIR}/cmake/TenonWheel.cmake COMPONENT wheel EXCLUDE_FROM_ALL)
