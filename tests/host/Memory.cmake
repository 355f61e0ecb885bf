# Symmetric memory behaves like ordinary memory.

# Whatever holds a page of the globals keeps it.
add_library(held_early SHARED held_early.c)
host_program(held held_globals.c)
target_link_libraries(host_held PRIVATE held_early) # after gshmem, so that it starts first
target_link_options(host_held PRIVATE LINKER:--no-as-needed)
add_executable(host_held_dlopen held_globals.c)
target_include_directories(host_held_dlopen PRIVATE
  "$<TARGET_PROPERTY:gshmem::gshmem,INTERFACE_INCLUDE_DIRECTORIES>")
target_compile_definitions(host_held_dlopen PRIVATE _GNU_SOURCE "LIBRARY=\"$<TARGET_FILE:gshmem::gshmem>\"")
target_link_libraries(host_held_dlopen PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(host_held_dlopen gshmem)

# With a reason, the globals must stay private and SHMEM_DEBUG must give it.
function(held program when how reason)
  set(outcome ENV TEST_MAPPED=1)
  if(reason)
    set(outcome ENV SHMEM_DEBUG=1 EXPECT_OUTPUT "globals are reached by messages: .*${reason}")
  endif()
  host_job(${program}.${when}.${how} ${program} TIMEOUT 30 ENV TEST_WHEN=${when} TEST_HOW=${how} ${outcome})
endfunction()

held(held main pin "")
held(held constructor sleep "")
held(held library pin "pinned memory")
held(held library sleep "started a thread")
held(held main remap "mapped over")
held(held main close "closed the descriptor")
held(held_dlopen main pin dlopen)

if(CMAKE_CXX_COMPILER_LOADED)
  host_program(singleton singleton.cpp)
  host_job(singleton singleton TIMEOUT 30)
else()
  gshmem_add_skipped_test(host.singleton "no C++ compiler")
endif()

host_program(without_init without_init.c)
host_job(without_init without_init LAUNCHERS none EXPECT_OUTPUT "^private")
host_job(without_init without_init PES 1 EXPECT_OUTPUT "^private")
host_job(without_init without_init PES 2 EXPECT_OUTPUT "^moved")
host_job(without_init.on without_init LAUNCHERS none ENV GSHMEM_MAP_GLOBALS=on EXPECT_OUTPUT "^moved")
host_job(without_init.off without_init ENV GSHMEM_MAP_GLOBALS=Off REJECT_OUTPUT moved)

# More PEs than pass their files round in one batch, and too few descriptors for all at once.
gshmem_add_job_test(NAME host.globals.large_node LABELS host PES 35
  COMMAND sh -c "ulimit -n 64 && exec $0 the_shared_team_is_exactly_what_shmem_ptr_reaches"
    $<TARGET_FILE:host_teams>)

# PE 0 runs one build of two_executables.c, and PE 1 another.
function(executable name definition)
  host_program(executable_${name} two_executables.c)
  target_compile_definitions(host_executable_${name} PRIVATE ${definition})
  target_link_options(host_executable_${name} PRIVATE ${ARGN})
endfunction()

function(two_executables name first second argument)
  gshmem_add_job_test(NAME host.two_executables.${name} LABELS host TIMEOUT 30
    COMMAND sh -c "shift $PMIX_RANK && exec $1 ${argument}" sh
      $<TARGET_FILE:host_executable_${first}> $<TARGET_FILE:host_executable_${second}>
    EXPECT_OUTPUT "^the heap has 2" ${ARGN})
endfunction()

executable(plain PLAIN)
executable(one_more ONE_MORE)
executable(other_code CONSTANT=8)
executable(bare PLAIN -s LINKER:--build-id=none)
executable(bare_swapped SWAPPED -s LINKER:--build-id=none)
executable(swapped SWAPPED)
set(refused "^gshmem: PE .: shmem_long_[pg]: .* not symmetric .*different executables"
  EXPECT_STATUS nonzero REJECT_OUTPUT "the globals are")
two_executables(one_more plain one_more put ${refused} PATHS p2p ucx)
two_executables(swapped plain swapped put ${refused})
two_executables(stripped bare bare_swapped put ${refused})
two_executables(stripped_alike bare bare put "^the globals are 5 and 2")
two_executables(same_globals plain other_code put "^the globals are 5 and 2")
two_executables(other_constants plain other_code constant ${refused})

# What a PE prints must not reach a heap, a file of globals or a socket of PMIx or UCX.
host_program(closed_descriptors closed_descriptors.c)
gshmem_add_job_test(NAME host.closed_descriptors LABELS host PATHS p2p ucx LAUNCHERS oshrun prterun
  TIMEOUT 30 COMMAND sh -c "exec $0 <&- >&- 2>&-" $<TARGET_FILE:host_closed_descriptors>)

host_program(huge_pages huge_pages.c)
host_job(huge_pages huge_pages TIMEOUT 60)
host_job(huge_pages.off huge_pages TIMEOUT 60 ENV GSHMEM_HUGE_PAGES=0)

host_program(locked locked.c)
host_job(locked.set_size locked ENV SHMEM_SYMMETRIC_SIZE=16M)
host_job(locked.before_init locked ENV SHMEM_SYMMETRIC_SIZE=16M TEST_LOCK_FIRST=1)
host_job(locked.growing locked)
host_job(teams.set_size teams PES 2 NODES 1+1 ENV SHMEM_SYMMETRIC_SIZE=16M
  ARGS hundreds_of_teams_and_contexts_can_be_alive)
