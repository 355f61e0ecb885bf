option(GSHMEM_INSTALL_OSHCC "Also install the compiler wrappers as oshcc, oshc++, oshcxx and oshCC" ON)

# Writes the wrappers to `folder`. The other two arguments are absolute or relative to the folder
# that the wrappers will run from.
function(write_wrappers folder include_folders library_folder)
  set(nvcc "${CMAKE_CUDA_COMPILER}")
  foreach(ending IN ITEMS cc c++)
    set(language C)
    set(compiler "${CMAKE_C_COMPILER}")
    if(ending STREQUAL "c++")
      set(language C++)
      set(compiler "${CMAKE_CXX_COMPILER}")
    endif()
    configure_file(gshmemcc.in "${folder}/gshmem${ending}" @ONLY USE_SOURCE_PERMISSIONS)
    file(CREATE_LINK gshmem${ending} "${folder}/osh${ending}" SYMBOLIC)
  endforeach()
  file(CREATE_LINK gshmemc++ "${folder}/oshcxx" SYMBOLIC)
  file(CREATE_LINK gshmemc++ "${folder}/oshCC" SYMBOLIC)
endfunction()

write_wrappers("${PROJECT_BINARY_DIR}/bin"
  "${PROJECT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/kernels;../include" ../lib)

file(RELATIVE_PATH bin_to_include "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set(staged "${CMAKE_CURRENT_BINARY_DIR}/to-install")
write_wrappers("${staged}" "${bin_to_include}" "${bin_to_lib}")
install(PROGRAMS "${staged}/gshmemcc" "${staged}/gshmemc++" TYPE BIN)
if(GSHMEM_INSTALL_OSHCC)
  install(PROGRAMS "${staged}/oshcc" "${staged}/oshc++" "${staged}/oshcxx" "${staged}/oshCC"
    TYPE BIN)
endif()

set(simulator_folder ../tests/gpusim)
set(library_folder ../lib)
configure_file(gshmem-sim.in "${PROJECT_BINARY_DIR}/bin/gshmem-sim" @ONLY USE_SOURCE_PERMISSIONS)
set(simulator_folder "${bin_to_lib}/gshmem/sim")
set(library_folder "${bin_to_lib}")
configure_file(gshmem-sim.in "${staged}/gshmem-sim" @ONLY USE_SOURCE_PERMISSIONS)
install(PROGRAMS "${staged}/gshmem-sim" TYPE BIN)

add_executable(gshmem-info gshmem-info.c)
target_include_directories(gshmem-info PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(gshmem-info PRIVATE gshmem::gshmem)
set_target_properties(gshmem-info PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin" INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
gshmem_warnings(gshmem-info)
install(TARGETS gshmem-info)
