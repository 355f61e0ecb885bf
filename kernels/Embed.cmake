# The library's own kernels, as a C array: the library then needs neither cudart nor libstdc++.

set(GSHMEM_KERNEL_ARCHITECTURES "75;90" CACHE STRING
  "Machine code for the library's kernels; for other GPUs the driver compiles the PTX of the first")

# Sets `result` to the generated source. The other arguments are include folders.
function(gshmem_embed_kernels result)
  set(folder "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-code OUTPUT_VARIABLE supported)
  set(options "")
  foreach(architecture IN LISTS GSHMEM_KERNEL_ARCHITECTURES)
    if(supported MATCHES "sm_${architecture}\n")
      list(APPEND codes sm_${architecture})
    endif()
  endforeach()
  list(GET GSHMEM_KERNEL_ARCHITECTURES 0 oldest)
  list(APPEND codes compute_${oldest})
  list(JOIN codes "," codes)
  list(TRANSFORM ARGN PREPEND -I OUTPUT_VARIABLE options)
  if(CMAKE_CUDA_HOST_COMPILER)
    list(APPEND options -ccbin "${CMAKE_CUDA_HOST_COMPILER}")
  endif()
  if(GSHMEM_WERROR)
    list(APPEND options --Werror=all-warnings)
  endif()

  get_filename_component(tools "${CMAKE_CUDA_COMPILER}" DIRECTORY)
  find_program(GSHMEM_BIN2C bin2c HINTS "${tools}" "${CUDAToolkit_BIN_DIR}" REQUIRED)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS "${folder}/*.h" "${folder}/*.cuh"
    "${folder}/../include/gshmem/abi/*")
  add_custom_command(OUTPUT kernels_image.c
    COMMAND "${CMAKE_CUDA_COMPILER}" -fatbin -arch=compute_${oldest} -code=${codes} ${options}
      "${folder}/library.cu" -o kernels.fatbin
    COMMAND "${GSHMEM_BIN2C}" --const --type longlong --padd 0 --name gsh_kernels_image
      kernels.fatbin > kernels_image.c
    DEPENDS "${folder}/library.cu" ${headers}
    BYPRODUCTS kernels.fatbin
    COMMENT "Building the library's kernels" VERBATIM)
  set(${result} "${CMAKE_CURRENT_BINARY_DIR}/kernels_image.c" PARENT_SCOPE)
endfunction()
