# Each test is a function of ./check. Most share one tree, which is installed and then moved.

set(settings
  "BUILD=${PROJECT_BINARY_DIR}" "PREFIX=${CMAKE_CURRENT_BINARY_DIR}/moved here"
  "LIBDIR=${CMAKE_INSTALL_LIBDIR}" "VERSION=${PROJECT_VERSION}" "CMAKE=${CMAKE_COMMAND}"
  "CC=${CMAKE_C_COMPILER}" "NVCC=${CMAKE_CUDA_COMPILER}" "CUDA_LIB=${CUDAToolkit_LIBRARY_DIR}"
  "SIMULATOR=${GSHMEM_SIMULATOR_DIR}")

function(add_install_test name)
  add_test(NAME install.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" ${name})
  set_tests_properties(install.${name} PROPERTIES
    ENVIRONMENT "${settings}" SKIP_RETURN_CODE 77 TIMEOUT 300 LABELS install ${ARGN})
endfunction()

# Both write the build's install manifest.
add_install_test(install_and_move FIXTURES_SETUP installed RESOURCE_LOCK manifest)
add_install_test(package RESOURCE_LOCK manifest)
add_install_test(fetch_content COST 100)
add_install_test(build_tree_wrapper)
foreach(name IN ITEMS self_contained exports wrappers wrapper_with_mpi wrapper_options autoconf
    pkg_config find_package plain_nvcc cuda_wrapper static_library shmem4py_learns_the_features
    module_file nvshmem_by_hand nvshmem_package simulator_options)
  add_install_test(${name} FIXTURES_REQUIRED installed)
endforeach()
