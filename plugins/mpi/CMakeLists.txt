# It links Open MPI, which is slow to load, so tn_distributed_start loads it only in a job.
pkg_check_modules(OpenMpi IMPORTED_TARGET GLOBAL ompi-c)
if(NOT OpenMpi_FOUND)
    message(STATUS "MPI plugin: not built, since Open MPI's headers are not installed")
    return()
endif()
tenon_add_plugin(tenon_mpi NAME mpi mpi.c)
target_link_libraries(tenon_mpi PRIVATE PkgConfig::OpenMpi)
set_target_properties(tenon_mpi PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${TENON_PLUGIN_DIR}/optional INSTALL_RPATH "$ORIGIN/../..")
install(TARGETS tenon_mpi DESTINATION lib/tenon/optional COMPONENT mpi)
