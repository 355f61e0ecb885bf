# A few cases of the product that product.py runs: most ways out once, the other words in turn.

add_executable(exits_leaver leaver.c)
target_link_libraries(exits_leaver PRIVATE gshmem::gshmem Threads::Threads)
target_compile_definitions(exits_leaver PRIVATE _GNU_SOURCE)
gshmem_warnings(exits_leaver)
if(GSHMEM_HAVE_CUDA)
  # As gshmem_add_cuda_executable links it, and although the program's references are weak.
  target_link_libraries(exits_leaver PRIVATE -Wl,--no-as-needed CUDA::cudart)
  target_link_options(exits_leaver PRIVATE LINKER:--enable-new-dtags)
  add_dependencies(exits_leaver simulator)
endif()

# Finalize waits in CUDA for work that is not gshmem's, so only the watchdog can report it.
gshmem_add_job_test(NAME exits.timeout_covers_the_gpu TARGET exits_leaver GPU PES 1 TIMEOUT 60
  ARGS finalize blocked_stream gpu ENV GSHMEM_TIMEOUT=3 LAUNCHERS none EXPECT_STATUS 1 LABELS exits
  EXPECT_OUTPUT "shmem_finalize: waited 3 s .GSHMEM_TIMEOUT. for this PE's kernels and streams")

foreach(case IN ITEMS
    finalize.waiter.host.one_node.oshrun
    return.waiter.host.two_nodes.oshrun
    return.kernel.gpu.one_node.prterun
    exit_in_thread.sender.host.two_nodes.prterun
    handler_before_init.puts.host.one_node.prterun
    handler_after_init.nothing.gpu.one_node.oshrun
    destructor.puts.gpu.two_nodes.oshrun
    error.sender.host.two_nodes.prterun
    error_with_handler.nothing.host.one_node.oshrun
    global_exit_0.puts.host.two_nodes.oshrun
    global_exit_7.kernel.gpu.one_node.oshrun
    global_exit_in_thread.waiter.host.one_node.prterun
    global_exit_in_handler.reader.host.one_node.oshrun
    signal.nothing.host.two_nodes.prterun
    signal_on_one.waiter.host.one_node.oshrun
    signal_in_own_code.nothing.host.one_node.oshrun)
  if(case MATCHES "gpu" AND NOT GSHMEM_HAVE_CUDA)
    gshmem_add_skipped_test(exits.${case} "this build has no CUDA")
    continue()
  endif()
  add_test(NAME exits.${case} COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/product.py"
    $<TARGET_FILE:exits_leaver> "--simulator=${GSHMEM_SIMULATOR_DIR}" --case ${case})
  set_tests_properties(exits.${case} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 90 LABELS exits)
endforeach()
