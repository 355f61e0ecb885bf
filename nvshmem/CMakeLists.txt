# lib/gshmem/nvshmem, a prefix in the shape of NVSHMEM's. The build folder has one too. It is a
# folder of its own, and its library has a soname of its own, so it never shadows a real NVSHMEM.

set(home "${PROJECT_BINARY_DIR}/lib/gshmem/nvshmem")
set(installed_home "${CMAKE_INSTALL_LIBDIR}/gshmem/nvshmem")
set(host_soname libgshmem_nvshmem.so.0)
file(STRINGS "${PROJECT_SOURCE_DIR}/include/gshmem/compat/nvshmem_types.h" line REGEX "NVSHMEM v")
string(REGEX MATCH "[0-9]+[.][0-9]+[.][0-9]+" nvshmem_version "${line}")

add_library(nvshmem_host SHARED host_library.c)
target_link_libraries(nvshmem_host PUBLIC gshmem::gshmem)
target_compile_options(nvshmem_host PRIVATE -O1) # thousands of one-line functions
set_target_properties(nvshmem_host PROPERTIES OUTPUT_NAME gshmem_nvshmem SUFFIX .so.0
  LIBRARY_OUTPUT_DIRECTORY "${home}/lib" INSTALL_RPATH "$ORIGIN/../../..")

add_library(nvshmem_device STATIC device_library.c)
target_link_libraries(nvshmem_device PUBLIC nvshmem_host)
target_include_directories(nvshmem_device SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})

add_library(nvshmem STATIC
  $<TARGET_OBJECTS:nvshmem_host> $<TARGET_OBJECTS:nvshmem_device> $<TARGET_OBJECTS:gshmem>)
set_target_properties(nvshmem_device nvshmem PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY "${home}/lib" POSITION_INDEPENDENT_CODE ON LINKER_LANGUAGE C)
gshmem_warnings(nvshmem_host)
gshmem_warnings(nvshmem_device)
install(TARGETS nvshmem_host nvshmem_device nvshmem DESTINATION "${installed_home}/lib")

# The rest is the same in both places.
set(files "${CMAKE_CURRENT_BINARY_DIR}/files")
file(REMOVE_RECURSE "${files}")
configure_file(README.in "${files}/README" @ONLY)
configure_file(nvshmem.h "${files}/include/nvshmem.h" COPYONLY)
configure_file(NVSHMEMConfig.cmake.in "${files}/lib/cmake/nvshmem/NVSHMEMConfig.cmake" @ONLY)
write_basic_package_version_file("${files}/lib/cmake/nvshmem/NVSHMEMConfigVersion.cmake"
  VERSION ${nvshmem_version} COMPATIBILITY AnyNewerVersion)

# The headers that programs include, by the names that NVSHMEM's releases have given them.
foreach(header IN ITEMS nvshmemx.h nvshmem_host.h nvshmem_api.h nvshmemx_api.h
    host/nvshmem_api.h host/nvshmem_coll_api.h host/nvshmem_macros.h host/nvshmemx_api.h
    host/nvshmemx_coll_api.h device/nvshmem_defines.h device/nvshmem_coll_defines.cuh
    device/nvshmem_device_macros.h device/nvshmemx_defines.h device/nvshmemx_coll_defines.cuh
    device/nvshmemx_collective_launch_apis.h device/tile/nvshmemx_tile_api.hpp
    device/tile/nvshmemx_tile_api_defines.cuh device_host/nvshmem_common.cuh
    device_host/nvshmem_tensor.h device_host/nvshmem_types.h
    device_host_transport/nvshmem_constants.h bootstrap_device_host/nvshmem_uniqueid.h
    non_abi/nvshmem_version.h non_abi/nvshmemx_error.h c_api/nvshmem_api.h
    c_api/nvshmem_api_constants.h c_api/nvshmem_coll_api.h c_api/nvshmem_macros.h
    c_api/nvshmem_types.h c_api/nvshmem_version.h c_api/nvshmemx_api.h c_api/nvshmemx_coll_api.h
    c_api/nvshmemx_collective_launch_apis.h c_api/nvshmemx_status.h c_api/nvshmemx_uniqueid.h
    cpp_api/nvshmem_tensor.hpp cpp_api/nvshmemx_tile_api.hpp)
  get_filename_component(folder "/${header}" DIRECTORY)
  file(RELATIVE_PATH entry "${folder}" /nvshmem.h)
  file(WRITE "${files}/include/${header}"
    "/* This is gshmem, whose nvshmem.h has all of NVSHMEM's API. */\n#include \"${entry}\"\n")
endforeach()

# A static program finds the modules in a folder `gshmem` on its library path.
file(MAKE_DIRECTORY "${files}/lib/gshmem")
foreach(module IN ITEMS ucx ucc)
  if(TARGET gshmem_${module})
    file(CREATE_LINK ../../../${module}.so "${files}/lib/gshmem/${module}.so" SYMBOLIC)
  endif()
endforeach()
file(CREATE_LINK ../../../libgshmem.so.0 "${files}/lib/libgshmem.so" SYMBOLIC)
file(CREATE_LINK ../../../libgshmem.so.0 "${files}/lib/libgshmem.so.0" SYMBOLIC)
file(CREATE_LINK ${host_soname} "${files}/lib/libnvshmem_host.so" SYMBOLIC)
file(CREATE_LINK ${host_soname} "${files}/lib/libnvshmem_host.so.3" SYMBOLIC)
# Makefiles link NVML because NVSHMEM needs it. An empty archive serves where there is none.
if(GSHMEM_HAVE_CUDA AND NOT TARGET CUDA::nvml)
  file(WRITE "${files}/lib/libnvidia-ml.a" "!<arch>\n")
endif()
file(COPY "${files}/" DESTINATION "${home}")
install(DIRECTORY "${files}/" DESTINATION "${installed_home}")

# gshmem's own headers, which nvshmem.h includes. In the build they are in three folders.
file(RELATIVE_PATH to_headers "${CMAKE_INSTALL_FULL_LIBDIR}/gshmem/nvshmem/include"
  "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
foreach(name IN ITEMS gshmem.h gshmem)
  file(CREATE_LINK "${to_headers}/${name}" "${CMAKE_CURRENT_BINARY_DIR}/${name}" SYMBOLIC)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${name}" DESTINATION "${installed_home}/include")
endforeach()
target_include_directories(nvshmem_host INTERFACE "$<BUILD_INTERFACE:${home}/include>")
