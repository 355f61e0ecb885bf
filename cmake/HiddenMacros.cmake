# Generates the headers that keep a program's macros out of ours; see src/api/hidden_macros.py.
# `api_headers` is from src/CMakeLists.txt.

set(written "${PROJECT_SOURCE_DIR}/include")
file(GLOB for_all CONFIGURE_DEPENDS
  "${written}/*.h" "${written}/gshmem/*.h" "${written}/gshmem/abi/*.h" "${written}/gshmem/compat/*.h")
file(GLOB_RECURSE for_cuda CONFIGURE_DEPENDS
  "${written}/gshmem/compat/*.cuh" "${PROJECT_SOURCE_DIR}/kernels/gshmem/*")
# The program did not ask for CUDA's 16-bit types, so their headers count as ours. So do the words
# that __device__ and its kin expand to.
foreach(folder IN LISTS CUDAToolkit_INCLUDE_DIRS)
  file(GLOB found "${folder}/cuda_[fb][pf]16.h*" "${folder}/nv/target" "${folder}/nv/detail/*"
    "${folder}/crt/host_defines.h")
  list(APPEND for_cuda ${found})
endforeach()

set(hiding_headers hide_macros.h hide_macros.cuh restore_macros.h restore_macros.cuh)
list(TRANSFORM hiding_headers PREPEND "${PROJECT_BINARY_DIR}/include/gshmem/")
add_custom_command(OUTPUT hidden_macros.stamp
  BYPRODUCTS ${hiding_headers}
  COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/api/hidden_macros.py"
    "${PROJECT_BINARY_DIR}/include" --all ${for_all} ${api_headers} --cuda ${for_cuda}
  COMMAND "${CMAKE_COMMAND}" -E touch hidden_macros.stamp
  DEPENDS api/hidden_macros.py api.stamp ${for_all} ${for_cuda}
  COMMENT "Listing the words of the headers" VERBATIM)
