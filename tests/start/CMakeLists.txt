# Starting without a launcher, settings, and who may join.

function(start_program name)
  add_executable(start_${name} ${name}.c ${ARGN})
  target_link_libraries(start_${name} PRIVATE gshmem::gshmem Threads::Threads)
  target_compile_definitions(start_${name} PRIVATE _GNU_SOURCE)
  target_compile_options(start_${name} PRIVATE -O0)
  gshmem_warnings(start_${name})
endfunction()

start_program(own_jobs)
function(own_jobs name)
  gshmem_add_job_test(NAME start.${name} TARGET start_own_jobs LAUNCHERS none LABELS host TIMEOUT 60
    ENV GSHMEM_GPU=off GSHMEM_ID_INTERFACE=lo ${ARGN})
endfunction()

own_jobs(jobs PATHS p2p ucx ARGS an_id_starts_one_job_of_any_size two_jobs_never_meet
  a_callback_starts_job_after_job globals_reach_a_new_partner
  EXPECT_OUTPUT "cannot reach the process that made the id: .*an id starts one job"
  REJECT_OUTPUT "died|ended")
own_jobs(global_exit PATHS p2p ucx ARGS global_exit_gives_all_the_status REJECT_OUTPUT "gshmem:")
own_jobs(survivors ARGS survivors_end_themselves
  EXPECT_OUTPUT "^gshmem: PE 0: PE 2 has died" "^gshmem: PE 1: PE 2 has died"
  "^gshmem: PE 1: the process that made the id has died")
own_jobs(strangers ARGS strangers_do_not_spoil_the_job
  EXPECT_OUTPUT "gshmem_init_with_id: the id is wrong" "gshmem_init_with_id: the id is damaged")
own_jobs(idle_connections ARGS idle_connections_leave_descriptors_for_the_job REJECT_OUTPUT "gshmem:")
own_jobs(ranks ARGS ranks_that_do_not_add_up_are_refused
  EXPECT_OUTPUT "^gshmem: PE 0: gshmem_init_with_id: two processes gave rank 1"
  "gave the size [34], and an earlier one [34]" "PE 1, PE 2 did not come in time")
own_jobs(arguments ARGS bad_arguments_change_nothing
  EXPECT_OUTPUT "rank 1 does not exist" "1 to 2097152 PEs, not 2147483647" "callback returned 42"
  "GSHMEM_ID_INTERFACE=.absent0" "block 0 of 3 is from rank 1"
  "waited 0.1 s .* for the allgather callback" "is a PE already")
gshmem_add_job_test(NAME start.no_port TARGET start_own_jobs LAUNCHERS oshrun prterun LABELS host
  ARGS a_job_on_one_node_opens_no_port)

start_program(surroundings)
foreach(test IN ITEMS a_core_file_has_this_pes_memory_alone closed_standard_descriptors_stay_unusable)
  gshmem_add_job_test(NAME start.${test} TARGET start_surroundings ARGS ${test} LAUNCHERS none
    PATHS p2p ucx LABELS host TIMEOUT 60 ENV GSHMEM_GPU=off GSHMEM_ID_INTERFACE=lo)
endforeach()

start_program(who)
set(who $<TARGET_FILE:start_who>)
set(here "${CMAKE_CURRENT_SOURCE_DIR}")
add_test(NAME start.other_launchers COMMAND "${here}/launchers" ${who})
add_test(NAME start.interfaces COMMAND "${here}/../launch/cluster" 2 "${here}/interfaces" ${who})
set_tests_properties(start.other_launchers start.interfaces PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120)

function(who name)
  gshmem_add_job_test(NAME start.${name} TIMEOUT 30 LABELS host ${ARGN})
endfunction()
set(both LAUNCHERS oshrun prterun)
set(family EXPECT_OUTPUT "^PE 1 of 2$" "^child 0 of 1$")
who(child.system COMMAND sh -c "TEST_COMMAND=\"\$0 child\" exec \"\$0\"" ${who} ${both} ${family}
  REJECT_OUTPUT "gshmem:")
who(child.old_environment TARGET start_who ARGS old_environment ${both} ${family}
  "another process is this PE")
who(child.fork_after_finalize TARGET start_who ARGS fork_after_finalize ${family})
who(separate_jobs TARGET start_who ENV GSHMEM_SEPARATE_JOBS=1
  EXPECT_OUTPUT "PE 0 of 1.PE 0 of 1" REJECT_OUTPUT "of 2")
# As torchrun does under srun: the first process is a PE while the second starts.
who(launcher_in_launcher PES 1 EXPECT_STATUS nonzero EXPECT_OUTPUT "share one PMIx rank"
  COMMAND sh -c "TEST_COMMAND=\"env -u GSHMEMI_LAUNCHED_PROCESS \$0 child\" exec \"\$0\"" ${who}
  ENV RANK=0 WORLD_SIZE=2 LOCAL_RANK=0 LOCAL_WORLD_SIZE=2)
who(stopped_launcher ${both} ENV GSHMEM_TIMEOUT=3 EXPECT_STATUS nonzero
  COMMAND sh -c "\"\$0\" stop_launcher \$PPID || kill -CONT \$PPID && false" ${who}
  EXPECT_OUTPUT "shmem_init: waited 3 s .GSHMEM_TIMEOUT. for")
who(unrouted_bridges COMMAND "${here}/with-bridges" ${who} NODES 1+1 UCX system conda
  EXPECT_OUTPUT "^PE 1 of 2$" REJECT_OUTPUT UCX)

set(src "${PROJECT_SOURCE_DIR}/src")
start_program(node_socket ${src}/heap/node_socket.c ${src}/bootstrap/id_wire.c
  ${src}/base/error.c ${src}/base/guard.c ${src}/base/trace.c ${src}/base/settings.c
  ${src}/base/stats.c ${src}/base/wait.c)
target_include_directories(start_node_socket PRIVATE "${src}")
foreach(test IN ITEMS only_a_member_with_the_secret_is_served another_user_gets_nothing_for_the_secret)
  gshmem_add_job_test(NAME start.${test} TARGET start_node_socket ARGS ${test} LAUNCHERS none
    LABELS host TIMEOUT 20)
endforeach()

foreach(parser IN ITEMS settings messages)
  add_test(NAME start.fuzz_${parser}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/fuzz" ${parser} "${PROJECT_BINARY_DIR}")
  set_tests_properties(start.fuzz_${parser} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120 LABELS host)
endforeach()
