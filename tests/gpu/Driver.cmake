# How the library gets on with the CUDA driver. These programs have no kernels of their own.

function(driver_program name)
  if(GSHMEM_HAVE_CUDA)
    add_executable(gpu_${name} ${name}.c)
    target_link_libraries(gpu_${name} PRIVATE gshmem::gshmem Threads::Threads ${CMAKE_DL_LIBS})
    target_include_directories(gpu_${name} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
    target_compile_definitions(gpu_${name} PRIVATE _GNU_SOURCE)
    gshmem_warnings(gpu_${name})
  endif()
endfunction()

driver_program(driver_calls)
simulated_job(driver_calls driver_calls PATHS p2p ucx)
