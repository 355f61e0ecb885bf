# What compiled programs rely on. scripts/abi keeps the records in this folder.

set(tools "${PROJECT_SOURCE_DIR}/src/api")
file(GLOB releases CONFIGURE_DEPENDS exports/*.txt)
add_test(NAME abi.exports COMMAND Python3::Interpreter -B "${tools}/abi_exports.py" check
  $<TARGET_FILE:gshmem::gshmem> ${releases})
add_test(NAME abi.layout COMMAND Python3::Interpreter -B "${tools}/abi_layout.py" check
  --compiler "${CMAKE_C_COMPILER}")
add_test(NAME abi.records COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/records.sh" "${Python3_EXECUTABLE}"
  "${CMAKE_C_COMPILER}" $<TARGET_FILE:gshmem::gshmem>)

if(NOT GSHMEM_HAVE_CUDA)
  gshmem_add_skipped_test(abi.modules "this build has no CUDA")
  return()
endif()

set(includes "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/kernels"
  "${PROJECT_BINARY_DIR}/include")
list(TRANSFORM includes PREPEND -I)

file(GLOB headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/gshmem/abi/*.h")
list(TRANSFORM headers PREPEND --pre-include= OUTPUT_VARIABLE every_header)
add_test(NAME abi.layout.cuda COMMAND "${CMAKE_CUDA_COMPILER}" ${includes} ${every_header}
  -DGSHMEMI_LIBRARY -x cu -c "${CMAKE_CURRENT_SOURCE_DIR}/layout.cuh" -o layout.o)

function(host_side name source)
  gshmem_add_cuda_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES CXX_STANDARD 17)
  target_include_directories(${name} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(${name} PRIVATE CUDA::cudart ${CMAKE_DL_LIBS})
endfunction()

include(Ages.cmake)
include(Modules.cmake)
