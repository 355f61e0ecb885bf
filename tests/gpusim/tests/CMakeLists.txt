# The simulator's own tests. They are built for it alone, whatever GPU the machine has.
# Unoptimised host code builds faster, and keeps the reference arithmetic as it is written.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(CMAKE_CUDA_FLAGS_${build_type} "")
set(CMAKE_CXX_FLAGS_${build_type} "")

function(gpusim_configure target)
  set_target_properties(${target} PROPERTIES
    CUDA_RUNTIME_LIBRARY None CUDA_STANDARD 17 CUDA_ARCHITECTURES 90-virtual
    CXX_STANDARD 17 CXX_EXTENSIONS OFF)
  target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(${target} PRIVATE
    gpusim_runtime gpusim_driver Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

function(gpusim_add_test name)
  add_executable(gpusim_test_${name} ${ARGN})
  gpusim_configure(gpusim_test_${name})
  add_test(NAME gpusim.${name} COMMAND gpusim_test_${name})
  set_tests_properties(gpusim.${name} PROPERTIES LABELS gpusim TIMEOUT 300
    ENVIRONMENT "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:gpusim_driver>;GPUSIM_PROFILE=normal")
endfunction()

gpusim_add_test(arithmetic arithmetic.cu)
gpusim_add_test(cost cost.cu)
target_compile_options(gpusim_test_cost PRIVATE --extended-lambda)
gpusim_add_test(bulk_copy bulk_copy.cu)
gpusim_add_test(driver driver.cpp)
gpusim_add_test(fabric fabric.cu)
gpusim_add_test(faults faults.cu)
gpusim_add_test(hopper hopper.cu)
gpusim_add_test(language language.cu)
gpusim_add_test(memory_model memory_model.cu)
gpusim_add_test(multicast multicast.cu)
gpusim_add_test(sharing sharing.cu)
gpusim_add_test(streams streams.cu)

gpusim_add_test(registers registers.cu)
set_target_properties(gpusim_test_registers PROPERTIES CUDA_ARCHITECTURES 90)
target_compile_definitions(gpusim_test_registers PRIVATE "PTXAS=\"${CUDAToolkit_BIN_DIR}/ptxas\"")
gpusim_add_test(visibility visibility.cpp)
target_link_libraries(gpusim_test_visibility PRIVATE gpusim_nvml)

add_library(gpusim_test_plugin MODULE linking_plugin.cu)
gpusim_configure(gpusim_test_plugin)
set_target_properties(gpusim_test_plugin PROPERTIES CUDA_ARCHITECTURES "80-virtual;90;100-virtual")

gpusim_add_test(linking linking.cu linking_unit.cu)
set_target_properties(gpusim_test_linking PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_ARCHITECTURES 90)
target_compile_definitions(gpusim_test_linking PRIVATE "PLUGIN=\"$<TARGET_FILE:gpusim_test_plugin>\"")
add_dependencies(gpusim_test_linking gpusim_test_plugin)
