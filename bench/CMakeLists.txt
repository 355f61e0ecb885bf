# Any other OpenSHMEM builds the host benchmark with: oshcc -O2 bench/host/*.c
file(GLOB host_sources CONFIGURE_DEPENDS host/*.c)
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")

add_library(gshmem_bench_empty SHARED empty.c)
set_target_properties(gshmem_bench_empty PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/gshmem")

add_executable(gshmem-bench ${host_sources})
target_compile_definitions(gshmem-bench PRIVATE HAS_EMPTY_LIBRARY)
target_link_libraries(gshmem-bench PRIVATE gshmem::gshmem gshmem_bench_empty rt)
# The flags that the comparison gives the peers.
target_compile_options(gshmem-bench PRIVATE -O2 -falign-loops=64)
set_target_properties(gshmem-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin"
  INSTALL_RPATH "$ORIGIN/${bin_to_lib};$ORIGIN/${bin_to_lib}/gshmem")

add_executable(bench_start_stop start_stop.c)
target_link_libraries(bench_start_stop PRIVATE gshmem::gshmem)
add_dependencies(gshmem-bench bench_start_stop)

add_executable(bench_footprint footprint.c)
target_link_libraries(bench_footprint PRIVATE gshmem::gshmem)

add_executable(bench_random_updates random_updates.c)
target_link_libraries(bench_random_updates PRIVATE gshmem::gshmem)
target_compile_options(bench_random_updates PRIVATE -O2)

add_executable(bench_instructions instructions.c)
target_link_libraries(bench_instructions PRIVATE gshmem::gshmem)
target_compile_options(bench_instructions PRIVATE -O2)
# LD_LIBRARY_PATH can then choose another build of the library.
target_link_options(bench_instructions PRIVATE LINKER:--enable-new-dtags)

foreach(target IN ITEMS gshmem_bench_empty gshmem-bench bench_start_stop bench_footprint
    bench_random_updates bench_instructions)
  gshmem_warnings(${target})
endforeach()
install(TARGETS gshmem-bench)
install(TARGETS gshmem_bench_empty LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/gshmem")

# These check results, never times.
gshmem_add_job_test(NAME bench.host TARGET gshmem-bench PES 2 3 PATHS p2p ucx
  ARGS --sizes 8,4104 --time 0.01 --rounds 1 EXPECT_OUTPUT "every result was right" "^alltoall/")
gshmem_add_job_test(NAME bench.host.csv TARGET gshmem-bench ARGS --only ^raw_reduce --csv -
  EXPECT_OUTPUT "^raw_reduce_whole,heap,1048576,2," REJECT_OUTPUT "median")
gshmem_add_job_test(NAME bench.host.bad_size TARGET gshmem-bench LAUNCHERS none ARGS --sizes 8,12
  EXPECT_STATUS 2 EXPECT_OUTPUT "--sizes needs multiples of 8")
gshmem_add_job_test(NAME bench.footprint TARGET bench_footprint NODES 2+2
  EXPECT_OUTPUT "^4 PEs, all connected: .* descriptors")
gshmem_add_job_test(NAME bench.random_updates TARGET bench_random_updates ARGS 2
  EXPECT_OUTPUT "^heap .* of malloc" "^global .* of malloc")
# It fails unless every sample of a call has the same count.
add_test(NAME bench.instructions COMMAND Python3::Interpreter -B
  "${CMAKE_CURRENT_SOURCE_DIR}/instructions.py" --build "${PROJECT_BINARY_DIR}"
  $<$<TARGET_EXISTS:gpusim>:--gpu> COMMAND_EXPAND_LISTS)
set_tests_properties(bench.instructions PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 330)

add_subdirectory(gpu)
