# The library's own kernels, as a C array: the library then needs neither cudart nor libstdc++.

set(GSHMEM_KERNEL_ARCHITECTURES "75;80;90;100" CACHE STRING
  "Machine code for the library's kernels; for other GPUs the driver compiles their PTX")

# Sets `result` to the generated source. The other arguments are include folders.
function(gshmem_embed_kernels result)
  set(folder "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-code OUTPUT_VARIABLE supported)
  list(TRANSFORM ARGN PREPEND -I OUTPUT_VARIABLE options)
  # The source is compiled for the oldest architecture, and again for 90, which brings multicast and
  # bulk copies. Each pass leaves its PTX, and the machine code that it is the newest pass for.
  list(GET GSHMEM_KERNEL_ARCHITECTURES 0 oldest)
  set(passes ${oldest})
  if(oldest LESS 90 AND supported MATCHES "sm_90\n")
    list(APPEND passes 90)
  endif()
  list(GET passes -1 newest)
  foreach(pass IN LISTS passes)
    set(codes_${pass} compute_${pass})
  endforeach()
  foreach(architecture IN LISTS GSHMEM_KERNEL_ARCHITECTURES)
    set(pass ${newest})
    if(architecture LESS newest)
      set(pass ${oldest})
    endif()
    if(supported MATCHES "sm_${architecture}\n")
      string(APPEND codes_${pass} ",sm_${architecture}")
    endif()
  endforeach()
  foreach(pass IN LISTS passes)
    list(APPEND options "-gencode=arch=compute_${pass},code=[${codes_${pass}}]")
  endforeach()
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
    COMMAND "${CMAKE_CUDA_COMPILER}" -fatbin --threads 2 ${options}
      "${folder}/library.cu" -o kernels.fatbin
    COMMAND "${GSHMEM_BIN2C}" --const --type longlong --padd 0 --name gsh_kernels_image
      kernels.fatbin > kernels_image.c
    DEPENDS "${folder}/library.cu" ${headers}
    BYPRODUCTS kernels.fatbin
    COMMENT "Building the library's kernels" VERBATIM)
  set(${result} "${CMAKE_CURRENT_BINARY_DIR}/kernels_image.c" PARENT_SCOPE)
endfunction()
