# CPack's settings for the tarball and the Debian packages. scripts/package runs it.

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_SOURCE_GENERATOR "") # the source archive is scikit-build-core's, which pip takes too
set(CPACK_PACKAGE_NAME tenon)
set(CPACK_PACKAGE_VENDOR "The Tenon project")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "tensor and autograd runtime in C")
set(CPACK_PACKAGE_FILE_NAME tenon-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_README ${PROJECT_SOURCE_DIR}/README.md)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/TenonStaging.cmake)

# The MPI plugin is a Debian package of its own, so that the rest does not depend on Open MPI.
set(CPACK_COMPONENTS_ALL tenon)
if(TARGET tenon_mpi)
    list(APPEND CPACK_COMPONENTS_ALL mpi)
endif()
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/lib)

set(CPACK_DEBIAN_TENON_PACKAGE_NAME tenon)
set(CPACK_DEBIAN_TENON_DESCRIPTION "The library, its headers and plugins, and the tenon command.
One binary runs on the CPU or an NVIDIA GPU, and any result can be
checked against another backend.")
set(CPACK_DEBIAN_TENON_PACKAGE_DEPENDS libopenblas0-pthread) # opened by name, so no tool sees it
set(CPACK_DEBIAN_TENON_PACKAGE_SUGGESTS "g++, tenon-mpi")
set(CPACK_DEBIAN_MPI_DESCRIPTION "The plugin for data-parallel training with Open MPI.")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "tenon (= ${PROJECT_VERSION})")

# CPack's own list would offer the emulator's stand-ins to other packages as CUDA's libraries.
get_target_property(soversion tenon SOVERSION)
set(control ${PROJECT_BINARY_DIR}/CMakeFiles/debian)
file(CONFIGURE OUTPUT ${control}/shlibs CONTENT "libtenon ${soversion} tenon (>= ${PROJECT_VERSION})\n")
file(CONFIGURE OUTPUT ${control}/triggers CONTENT "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_TENON_PACKAGE_CONTROL_EXTRA ${control}/shlibs ${control}/triggers)

include(CPack)
