# What is installed, and the packages. Every path between installed files is relative, so the
# tree can move.

# UCX may live outside the loader's path, as it does on most clusters.
set_target_properties(gshmem_ucx PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS gshmem gshmem_static EXPORT gshmem INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(TARGETS gshmem_ucx LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/gshmem")
if(TARGET gshmem_ucc)
  install(TARGETS gshmem_ucc LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/gshmem")
endif()

install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/" "${PROJECT_BINARY_DIR}/include/"
  TYPE INCLUDE FILES_MATCHING PATTERN "*.h" PATTERN "*.cuh")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/kernels/gshmem" TYPE INCLUDE)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/examples" DESTINATION "${CMAKE_INSTALL_DATADIR}/gshmem")
install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" "${PROJECT_SOURCE_DIR}/README.md" TYPE DOC OPTIONAL)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/gshmem")
set(staged "${PROJECT_BINARY_DIR}/to-install")
configure_package_config_file(cmake/gshmemConfig.cmake.in "${staged}/gshmemConfig.cmake"
  INSTALL_DESTINATION "${package_folder}" NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file("${staged}/gshmemConfigVersion.cmake"
  COMPATIBILITY SameMinorVersion)
install(EXPORT gshmem NAMESPACE gshmem:: FILE gshmemTargets.cmake DESTINATION "${package_folder}")
install(FILES "${staged}/gshmemConfig.cmake" "${staged}/gshmemConfigVersion.cmake"
  DESTINATION "${package_folder}")

# An NVSHMEM program has only gshmem/compat on its include path, so each header that nvshmem.h
# needs gets a forwarder there.
file(GLOB_RECURSE device_headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/kernels"
  "${PROJECT_SOURCE_DIR}/kernels/gshmem/*")
file(GLOB written_headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/include"
  "${PROJECT_SOURCE_DIR}/include/gshmem/*.h" "${PROJECT_SOURCE_DIR}/include/gshmem/abi/*")
get_target_property(generated_headers gshmem_api GSHMEM_HEADERS)
foreach(header IN LISTS device_headers written_headers generated_headers
    ITEMS gshmem.h gshmem/version.h)
  get_filename_component(folder "/gshmem/compat/${header}" DIRECTORY)
  file(RELATIVE_PATH original "${folder}" "/${header}")
  file(CONFIGURE OUTPUT "${staged}/compat/${header}" CONTENT "#include \"${original}\"\n")
endforeach()
install(DIRECTORY "${staged}/compat" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/gshmem")

file(RELATIVE_PATH lib_to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/gshmem.pc.in "${staged}/gshmem.pc" @ONLY)
install(FILES "${staged}/gshmem.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

file(RELATIVE_PATH modules_to_prefix "${CMAKE_INSTALL_FULL_DATADIR}/modulefiles/gshmem"
  "${CMAKE_INSTALL_PREFIX}")
configure_file(packaging/modulefile.in "${staged}/modulefiles/gshmem/${PROJECT_VERSION}" @ONLY)
install(DIRECTORY "${staged}/modulefiles" TYPE DATA)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_GENERATOR "")
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_PACKAGE_FILE_NAME gshmem-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "OpenSHMEM 1.6 with a GPU-resident symmetric heap")
  set(CPACK_PACKAGE_VENDOR gshmem)
  set(CPACK_PACKAGE_CONTACT "The gshmem project")
  set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS openmpi-bin)
  set(CPACK_PROJECT_CONFIG_FILE "${CMAKE_CURRENT_LIST_DIR}/PackageOptions.cmake")
  include(CPack)
endif()
