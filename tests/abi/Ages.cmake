# Kernels built with the oldest headers of the device ABI, on today's library.

set(oldest "${CMAKE_CURRENT_BINARY_DIR}/oldest")
set(archive "${CMAKE_CURRENT_SOURCE_DIR}/oldest_headers.tar.xz")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${archive}")
file(MD5 "${archive}" digest)
# A folder for each archive, as its files have no dates from which a build could tell a change.
file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${oldest}/${digest}")

host_side(abi_ages ages.cpp)
foreach(age IN ITEMS oldest current)
  add_library(abi_${age}_kernels OBJECT aged_kernels.cu)
  target_compile_definitions(abi_${age}_kernels PRIVATE AGED_KERNELS=${age}_kernels)
  gshmem_test_kernels(abi_${age}_kernels)
  target_link_libraries(abi_ages PRIVATE abi_${age}_kernels)
endforeach()
target_include_directories(abi_oldest_kernels PRIVATE "${oldest}/${digest}")
target_link_libraries(abi_current_kernels PRIVATE gshmem::gshmem)
gshmem_warnings(abi_current_kernels)

set(mixed TARGET abi_ages ARGS the_two_sets_of_kernels_come_from_different_headers
  members_of_different_ages_make_one_collective_call transfers_atomics_and_locks_work_between_ages)
gshmem_add_job_test(NAME abi.ages ${mixed} GPU PES 3)
gshmem_add_job_test(NAME abi.ages.multicast ${mixed} SIMULATOR PES 3 ENV GPUSIM_MULTICAST=1)
gshmem_add_job_test(NAME abi.ages ${mixed} SIMULATOR NODES 2+2 PROFILES hostile SEEDS 2)
gshmem_add_job_test(NAME abi.ages.mistake TARGET abi_ages ARGS an_old_kernel_makes_a_mistake GPU
  LAUNCHERS none TIMEOUT 30 EXPECT_STATUS 1
  EXPECT_OUTPUT "^gshmem: PE 0: gshmem_long_put_warp in a kernel: .*(PE|pe) 1")
