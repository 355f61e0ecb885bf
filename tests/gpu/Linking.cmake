# Kernels in several modules, and what a call costs in one.

if(NOT GSHMEM_HAVE_CUDA)
  gshmem_add_skipped_test(gpu.linking "this build has no CUDA")
  return()
endif()

function(linking_test name relocatable)
  set(program gpu_${name})
  gshmem_add_cuda_executable(${program} linking.cpp linked_part.cu)
  target_compile_definitions(${program} PRIVATE KERNEL=in_executable RELOCATABLE=${relocatable})
  foreach(part IN ITEMS linked late)
    add_library(${program}_${part} SHARED linked_part.cu)
    target_compile_definitions(${program}_${part} PRIVATE KERNEL=in_${part})
    target_link_libraries(${program}_${part} PRIVATE gshmem::gshmem)
    target_link_options(${program}_${part} PRIVATE LINKER:--enable-new-dtags)
    gshmem_warnings(${program}_${part})
  endforeach()
  set_target_properties(${program} ${program}_linked ${program}_late PROPERTIES
    CUDA_RUNTIME_LIBRARY Shared CUDA_SEPARABLE_COMPILATION ${relocatable} CXX_STANDARD 17
    BUILD_RPATH "${CUDAToolkit_LIBRARY_DIR}")
  target_include_directories(${program} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(${program} PRIVATE ${program}_linked ${CMAKE_DL_LIBS})
  add_dependencies(${program} ${program}_late)
  gpu_job(${name} ${name} PATHS p2p ucx ENV "TEST_LIBRARY=$<TARGET_FILE:${program}_late>")
endfunction()

linking_test(linking 0)
linking_test(linking_rdc 1)

# The same objects, each with its own copy of the static runtime. That is nvcc's default, and the
# simulator cannot replace it.
add_executable(gpu_linking_static $<TARGET_OBJECTS:gpu_linking>)
foreach(part IN ITEMS linked late)
  add_library(gpu_linking_static_${part} SHARED $<TARGET_OBJECTS:gpu_linking_${part}>)
endforeach()
foreach(target IN ITEMS gpu_linking_static gpu_linking_static_linked gpu_linking_static_late)
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${target} PRIVATE gshmem::gshmem CUDA::cudart_static)
  target_link_options(${target} PRIVATE LINKER:--enable-new-dtags)
endforeach()
target_link_libraries(gpu_linking_static PRIVATE gpu_linking_static_linked)
add_dependencies(gpu_linking_static gpu_linking_static_late)
gpu_job(static_runtime linking_static NEEDS_HARDWARE LAUNCHERS none oshrun
  ENV "TEST_LIBRARY=$<TARGET_FILE:gpu_linking_static_late>")

set(part_source "${CMAKE_CURRENT_SOURCE_DIR}/linked_part.cu")
set(includes "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/kernels"
  "${PROJECT_BINARY_DIR}/include")
list(TRANSFORM includes PREPEND -I)

# It reads headers from this tree, so it cannot travel to another machine: hence the simulator.
find_library(GSHMEM_NVRTC nvrtc HINTS "${CUDAToolkit_LIBRARY_DIR}")
if(GSHMEM_NVRTC)
  list(JOIN includes "\",\"" quoted)
  gshmem_add_cuda_executable(gpu_nvrtc nvrtc.cpp)
  set_target_properties(gpu_nvrtc PROPERTIES CXX_STANDARD 17)
  target_compile_definitions(gpu_nvrtc PRIVATE
    "NVRTC_INCLUDES=\"${quoted}\"" "PART_SOURCE=\"${part_source}\"")
  target_include_directories(gpu_nvrtc SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(gpu_nvrtc PRIVATE "${GSHMEM_NVRTC}" CUDA::cudart ${CMAKE_DL_LIBS})
  simulated_job(nvrtc nvrtc EXPECT_OUTPUT "gshmem_module_init: .* with -DGSHMEM_CHECK")
else()
  gshmem_add_skipped_test(gpu.nvrtc "this CUDA toolkit has no NVRTC")
endif()

# `registers` is a pattern. Further arguments go to nvcc.
function(resource_test name registers)
  add_test(NAME gpu.${name} COMMAND "${PROJECT_SOURCE_DIR}/tests/launch/expect"
    --expect "Used (${registers}) registers" --expect " 0 bytes stack frame, 0 bytes spill"
    --reject "[1-9][0-9]* bytes (stack frame|cumulative stack)" --
    "${CMAKE_CUDA_COMPILER}" -arch=sm_90 -cubin -Xptxas=-v ${includes} ${ARGN} -o ${name}.cubin)
endfunction()

resource_test(resources "1?[0-9]|2[0-4]" -DKERNEL=put_one "${part_source}")
# These have no register to spare, so they hold for one release of the compiler.
if(CUDAToolkit_VERSION MATCHES "^13\\.0\\.")
  set(one_call "${PROJECT_SOURCE_DIR}/bench/gpu/one_call.cu")
  resource_test(resources.put_signal "[12]?[0-9]|3[0-4]" -DCALL_putmem_signal_block "${one_call}")
  resource_test(resources.reduce "[1-5]?[0-9]|6[0-4]" -DCALL_float_sum_reduce_block "${one_call}")
endif()
