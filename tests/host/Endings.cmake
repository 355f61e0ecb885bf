# Jobs whose status and last output are the result.

host_program(lifecycle lifecycle.c)

host_job(repeated_init lifecycle PES 1 3 PATHS p2p ucx LAUNCHERS oshrun prterun none
  ARGS a_child_that_exits_leaves_the_job_alone init_is_counted_and_can_be_repeated)
# Any line but the warnings that prterun sometimes gives about its own daemons.
set(complaint "^[^[]")
host_job(no_finalize lifecycle ARGS exit_without_finalize PES 3 PATHS p2p ucx
  LAUNCHERS oshrun prterun REJECT_OUTPUT ${complaint})
host_job(no_finalize.start_pes lifecycle ARGS exit_without_finalize ENV TEST_START_PES=1
  LAUNCHERS oshrun none REJECT_OUTPUT ${complaint})
foreach(status IN ITEMS 0 7)
  host_job(global_exit.${status} lifecycle ARGS global_exit_${status} PES 3 PATHS p2p ucx
    LAUNCHERS oshrun prterun EXPECT_STATUS ${status} EXPECT_OUTPUT "last words without a newline"
    REJECT_OUTPUT FAILED TIMEOUT 20)
endforeach()
host_job(failing_pe lifecycle ARGS one_pe_fails_by_itself PES 3 EXPECT_STATUS 3
  REJECT_OUTPUT FAILED TIMEOUT 20)
host_job(absent_pe.init lifecycle ARGS one_pe_misses_a_barrier PES 3 NODES 2+1rr
  LAUNCHERS oshrun prterun
  ENV TEST_ABSENT_PE=1 GSHMEM_TIMEOUT=1 TIMEOUT 20
  EXPECT_STATUS nonzero EXPECT_OUTPUT "^gshmem: PE [02]: shmem_init: .*PE 1")
host_job(absent_pe.barrier lifecycle ARGS one_pe_misses_a_barrier ENV GSHMEM_TIMEOUT=2 TIMEOUT 20
  EXPECT_STATUS nonzero EXPECT_OUTPUT "^gshmem: PE 0: shmem_barrier_all: .*PE 1")
host_job(set_size lifecycle ARGS the_heap_has_its_set_size PATHS p2p ucx
  ENV SMA_SYMMETRIC_SIZE=4G TEST_HEAP_BYTES=100000000)

host_program(mistakes mistakes.c)

# On one PE without a launcher, the line must be all that is printed.
function(mistake name call cause)
  host_job(mistake.${name} mistakes ARGS ${name} LAUNCHERS none TIMEOUT 20 EXPECT_STATUS 1
    EXPECT_OUTPUT "^gshmem: PE 0: shmem_${call}: .*(${cause})" REJECT_OUTPUT "[[:cntrl:]]" ${ARGN})
endfunction()

mistake(pe_too_large long_put "(PE|pe) 1")
mistake(pe_negative long_g "-1")
mistake(pe_of_atomic long_atomic_add "1048576")
mistake(pe_outside_team ctx_long_p "(PE|pe) 1")
mistake(dest_on_stack long_put "not symmetric.*stack")
mistake(source_from_malloc getmem "not symmetric")
mistake(dest_constant putmem "const|read-only")
mistake(beyond_the_heap long_get "end|beyond")
mistake(count_overflows long_put "overflow|too large|end|beyond")
mistake(stride_beyond_the_heap long_iput "end|beyond")
mistake(null_dest long_put "dest.*NULL")
mistake(null_source long_put "source.*NULL")
mistake(null_local_dest long_get "dest.*NULL")
mistake(null_fetch long_atomic_fetch_nbi "NULL")
mistake(null_ivar long_wait_until "NULL")
mistake(misaligned_atomic long_atomic_inc "align")
mistake(signal_on_stack putmem_signal "not symmetric")
mistake(bad_signal_operation putmem_signal "99")
mistake(lock_cleared_twice clear_lock "not held")
mistake(bad_comparison long_wait_until "99")
mistake(invalid_ctx ctx_long_p "context|ctx|CTX")
mistake(lock_on_stack set_lock "not symmetric")
mistake(bad_root long_broadcast "root")
mistake(bad_active_set barrier "active set")
mistake(psync_on_stack barrier "pSync.*not symmetric")
mistake(reduce_to_stack long_sum_reduce "dest.*not symmetric")
mistake(split_of_destroyed_team team_split_strided "destroyed")
mistake(null_new_ctx ctx_create "ctx is NULL")
mistake(team_destroyed long_sum_reduce "team")
mistake(free_of_global free "0x")
mistake(free_inside_block free "0x")
mistake(free_twice free "0x")

set(checked ENV GSHMEM_CHECK=1)
mistake(put_past_its_block long_put "dest .*past the end" ${checked})
mistake(strides_past_their_block long_iget "source .*past the end" ${checked})
mistake(local_side_past_its_block long_get "dest .*past the end" ${checked})
mistake(put_after_free long_p "freed" ${checked})
mistake(atomic_after_free long_atomic_inc "freed" ${checked})
mistake(wait_after_free long_wait_until "freed" ${checked})
host_job(checked.transfers transfers PATHS p2p ucx ${checked})

host_job(mistake.before_init mistakes ENV TEST_BEFORE_INIT=1 LAUNCHERS none EXPECT_STATUS 1
  EXPECT_OUTPUT "^gshmem: shmem_long_put: .*shmem_init")
host_job(mistake.after_finalize mistakes ARGS after_finalize LAUNCHERS none EXPECT_STATUS 1
  EXPECT_OUTPUT "^gshmem: (PE 0: )?shmem_long_p: .*(shmem_init|finalize)")

# One PE's mistake must also end those that wait for it.
host_job(mistake.dest_on_stack mistakes ARGS dest_on_stack PES 3 PATHS p2p ucx TIMEOUT 20
  LAUNCHERS oshrun prterun EXPECT_STATUS nonzero
  EXPECT_OUTPUT "^gshmem: PE 2: shmem_long_put: .*not symmetric" REJECT_OUTPUT "^gshmem: PE [01]")
host_job(mistake.sizes_differ mistakes ARGS sizes_differ PES 3 PATHS p2p ucx TIMEOUT 20
  EXPECT_STATUS nonzero EXPECT_OUTPUT "^gshmem: PE .: shmem_malloc: .*(1024.*4096|4096.*1024)")
host_job(mistake.freed_blocks_differ mistakes ARGS freed_blocks_differ TIMEOUT 20
  EXPECT_STATUS nonzero EXPECT_OUTPUT "^gshmem: PE .: shmem_free: ")
host_job(mistake.alltoall_in_place mistakes ARGS alltoall_in_place TIMEOUT 20
  EXPECT_STATUS nonzero EXPECT_OUTPUT "^gshmem: PE .: shmem_long_alltoall: .*separate arrays")
host_job(mistake.alltoall_overlaps mistakes ARGS alltoall_overlaps TIMEOUT 20
  EXPECT_OUTPUT "^gshmem: PE 0: shmem_long_alltoall: .*overlap")
