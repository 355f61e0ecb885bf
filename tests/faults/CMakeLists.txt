# Short forms of the fault campaigns, and mistakes in setup and memory calls.

foreach(name IN ITEMS victim mistakes gpu_user)
  add_executable(faults_${name} ${name}.c)
  target_link_libraries(faults_${name} PRIVATE gshmem::gshmem Threads::Threads)
  target_compile_definitions(faults_${name} PRIVATE _GNU_SOURCE)
  target_compile_options(faults_${name} PRIVATE -O0)
  gshmem_warnings(faults_${name})
endforeach()

# campaign.py finds it beside the victim.
add_executable(faults_control control.c)
target_link_libraries(faults_control PRIVATE gshmem_dep::pmix)
target_compile_definitions(faults_control PRIVATE _GNU_SOURCE)
gshmem_warnings(faults_control)
add_dependencies(faults_victim faults_control)
add_test(NAME faults.comparison
  COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/test_comparison.py")

function(campaign harm starter nodes count)
  set(name faults.${harm}.${starter}.nodes${nodes})
  add_test(NAME ${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/campaign" ${starter}
    $<TARGET_FILE:faults_victim> ${harm} --nodes ${nodes} --count ${count})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300 LABELS faults)
endfunction()

campaign(kills oshrun 1 5)
campaign(kills prterun 2 5)
campaign(kills id 2 5)
campaign(exits oshrun 2 2)
campaign(hangs prterun 2 1)
campaign(cuts oshrun 2 1)
campaign(shortages oshrun 1 2)

foreach(launcher IN ITEMS oshrun prterun)
  add_test(NAME faults.lost_launcher.${launcher}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/lost-launcher" ${launcher} $<TARGET_FILE:faults_mistakes>)
  set_tests_properties(faults.lost_launcher.${launcher} PROPERTIES SKIP_RETURN_CODE 77 LABELS faults)
endforeach()

if(GSHMEM_HAVE_CUDA)
  add_test(NAME faults.driver_calls COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/driver-calls"
    "${GSHMEM_SIMULATOR_DIR}" $<TARGET_FILE:faults_gpu_user>)
  set_tests_properties(faults.driver_calls PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300 LABELS faults)
else()
  gshmem_add_skipped_test(faults.driver_calls "this build has no CUDA")
endif()

function(mistake name call cause)
  gshmem_add_job_test(NAME faults.${name} TARGET faults_mistakes ARGS ${name} TIMEOUT 30 LABELS host
    EXPECT_OUTPUT "^gshmem: (PE [0-9]: )?shmem_${call}: .*${cause}" REJECT_OUTPUT FAILED ${ARGN})
endfunction()

set(alone LAUNCHERS none EXPECT_STATUS 1)
mistake(free_from_malloc free "memory from malloc goes to free" ${alone})
mistake(free_on_stack free "on the stack" ${alone})
mistake(resize_inside_block realloc "is 24 bytes into the block at 0x" ${alone})
mistake(resize_freed_block realloc "freed already" ${alone})
mistake(alignment_and_size_swapped align "alignment 1000 is not a power of two" ${alone})
mistake(malloc_after_finalize malloc "after shmem_finalize" ${alone})
mistake(free_after_finalize free "after shmem_finalize" ${alone})
mistake(hints_and_size_swapped malloc_with_hints "4096 is not made of" LAUNCHERS none)
mistake(negative_size malloc "negative" LAUNCHERS none)
mistake(bad_thread_level init_thread "99 is not a thread level" LAUNCHERS none)
mistake(init_in_child init "forked from a PE")

set(together EXPECT_STATUS nonzero)
mistake(sizes_differ malloc "allocates 64 bytes.*PE [01] allocates 8 bytes|8 bytes.*PE 2 .* 64 bytes"
  PES 3 PATHS p2p ucx ${together})
mistake(alignments_differ align "aligned to (64|128), but PE . .*aligned to (64|128)" ${together})
mistake(free_meets_malloc "(free|malloc)" "(frees.*PE 0 allocates|allocates.*PE 1 frees)" ${together})
mistake(threads_allocate_at_once malloc "another thread is allocating" ${together})

gshmem_add_job_test(NAME faults.settings_differ LAUNCHERS oshrun prterun TIMEOUT 30 LABELS host
  COMMAND sh -c "GSHMEM_CHECK=\$PMIX_RANK exec \"\$0\" negative_size" $<TARGET_FILE:faults_mistakes>
  EXPECT_STATUS nonzero EXPECT_OUTPUT "^gshmem: PE 1: shmem_init.*GSHMEM_CHECK is 1 here and 0 on PE 0")
