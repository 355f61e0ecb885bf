# A sample of the other folders' tests, on copies of the library under ASan with UBSan, and TSan.

if(NOT GSHMEM_SANITIZER_TESTS)
  return()
endif()

# Builds the test program `original` again, if no job has needed it yet. C is compiled with the
# sanitizer. CUDA is only linked with it, since nvcc is slow.
function(sanitized_program sanitizer original)
  set(program ${sanitizer}_${original})
  if(TARGET ${program} OR NOT TARGET ${original})
    return()
  endif()
  get_target_property(sources ${original} SOURCES)
  if(sources MATCHES "\\.cu$")
    add_executable(${program} $<TARGET_OBJECTS:${original}>)
    set_target_properties(${program} PROPERTIES LINKER_LANGUAGE CXX)
    target_link_libraries(${program} PRIVATE CUDA::cudart)
    add_dependencies(${program} simulator)
  else()
    get_target_property(folder ${original} SOURCE_DIR)
    list(TRANSFORM sources PREPEND "${folder}/")
    add_executable(${program} ${sources})
    target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
  endif()
  target_link_libraries(${program} PRIVATE gshmem_${sanitizer} Threads::Threads ${CMAKE_DL_LIBS} m)
  target_link_options(${program} PRIVATE LINKER:--enable-new-dtags)
endfunction()

# TSan crashes with UCX's memory hooks.
set(tsan_settings UCX_MEM_MMAP_HOOK_MODE=none)

# The remaining arguments are those of gshmem_add_job_test.
function(sanitized_job original)
  string(REGEX REPLACE "^([a-z]+)_(.*)" "\\1.\\2" name ${original})
  foreach(sanitizer IN ITEMS asan tsan)
    sanitized_program(${sanitizer} ${original})
    gshmem_add_job_test(NAME ${sanitizer}.${name} TARGET ${sanitizer}_${original} LABELS sanitizer
      REJECT_OUTPUT "Sanitizer|runtime error" ${ARGN} ENV ${${sanitizer}_settings})
  endforeach()
endfunction()

sanitized_job(host_concurrency PES 3 PATHS mixed)
sanitized_job(host_transfers NODES 1+1)
sanitized_job(host_messages NODES 1+1 ENV GSHMEM_RMA=on)
sanitized_job(host_collectives PES 3)
sanitized_job(host_more_collectives NODES 2+1)
sanitized_job(host_teams PES 3 PATHS mixed)
sanitized_job(host_heap)
sanitized_job(host_requests PES 3)
sanitized_job(host_any_buffer PES 2 ARGS blocks_reach_their_places
  alltoallv_takes_uneven_blocks_packed_or_placed)
sanitized_job(host_collective_mistakes ARGS a_team_runs_one_collective_at_a_time
  of_two_threads_that_race_into_a_team_one_is_refused EXPECT_OUTPUT "another thread")

# Without mapped peers, kernels go through the proxy, and into the target's inbox.
sanitized_job(gpu_words SIMULATOR PATHS ucx)
sanitized_job(gpu_transfers SIMULATOR PATHS ucx ARGS a_flood_wraps_the_fifos
  fence_and_quiet_put_data_before_a_flag a_kernel_sees_what_a_host_signalled
  a_host_sees_what_a_kernel_signalled the_host_moves_between_all_kinds_of_memory)
sanitized_job(gpu_streams SIMULATOR ARGS words_are_updated_in_stream_order
  graphs_replay_among_direct_calls messages_replay_from_a_graph)
sanitized_job(gpu_runtime SIMULATOR ARGS transfers_and_signals_reach_a_heap_that_has_grown
  init_and_finalize_can_be_repeated)

# The sanitizers must see into the library, or the jobs above would show nothing.
function(planted sanitizer mistake report)
  if(NOT TARGET ${sanitizer}_planted)
    add_executable(${sanitizer}_planted planted.c)
    target_link_libraries(${sanitizer}_planted PRIVATE gshmem_${sanitizer} Threads::Threads)
  endif()
  gshmem_add_job_test(NAME ${sanitizer}.planted.${mistake} TARGET ${sanitizer}_planted
    ARGS ${mistake} LAUNCHERS none LABELS sanitizer EXPECT_STATUS nonzero EXPECT_OUTPUT ${report})
endfunction()

planted(asan overflow "AddressSanitizer: heap-buffer-overflow")
planted(asan misaligned "src/.*runtime error: .*misaligned address")
planted(tsan race "ThreadSanitizer: data race")
