# Tests find what they need beside their own program, or are given it, so that a copy of the build
# folder runs them anywhere. One that the machine cannot run exits with 77 and says why.
# Labels: `checkout` needs the source or the build tools; `slow` is left out under the sanitizers.
pkg_check_modules(Criterion REQUIRED IMPORTED_TARGET criterion)

add_library(tenon_test_support STATIC support/support.c)
target_include_directories(tenon_test_support PUBLIC .)
target_link_libraries(tenon_test_support PUBLIC tenon m PkgConfig::Criterion)

add_subdirectory(plugins)
add_subdirectory(plugins/mpi)
add_subdirectory(core)
add_subdirectory(check)
add_subdirectory(live)
add_subdirectory(graph)
add_subdirectory(io)
add_subdirectory(sparse)
add_subdirectory(tools)
add_subdirectory(conformance)
add_subdirectory(docs)
add_subdirectory(backends/cpu)
add_subdirectory(examples)
if(TARGET tenon_python)
    add_subdirectory(python)
endif()
if(TENON_HAVE_CUDA)
    add_subdirectory(emulator)
    add_subdirectory(backends/cuda)
endif()
