# The host API. Each program holds many tests, because starting a job is the expensive part.

function(host_program name source)
  add_executable(host_${name} ${source})
  target_link_libraries(host_${name} PRIVATE gshmem::gshmem Threads::Threads)
  target_compile_definitions(host_${name} PRIVATE _GNU_SOURCE)
  # Optimising thousands of expanded checks would take longer than running them.
  target_compile_options(host_${name} PRIVATE -O0)
  set_target_properties(host_${name} PROPERTIES C_STANDARD 11 CXX_STANDARD 11)
  gshmem_warnings(host_${name})
endfunction()

# The remaining arguments are those of gshmem_add_job_test.
function(host_job name program)
  gshmem_add_job_test(NAME host.${name} TARGET host_${program} LABELS host ${ARGN})
endfunction()

foreach(name IN ITEMS typed transfers collectives reductions concurrency teams heap)
  host_program(${name} ${name}.c)
  host_job(${name} ${name} LAUNCHERS none)
  host_job(${name} ${name} PES 2 3 5 PATHS p2p ucx)
  host_job(${name} ${name} PES 4 PATHS mixed)
endforeach()

# UCX would otherwise choose shared memory.
foreach(name IN ITEMS transfers collectives concurrency)
  host_job(${name}.tcp ${name} PES 3 PATHS ucx ENV UCX_TLS=tcp)
endforeach()

# Real nodes, in a sample that takes each launcher, UCX and kind of layout twice or more.
# scripts/test-cluster runs every test on all of them.
host_job(typed typed NODES 3+2rr)
host_job(transfers transfers NODES 2+1 LAUNCHERS prterun UCX conda)
host_job(collectives collectives NODES 3+2rr LAUNCHERS prterun)
host_job(reductions reductions NODES 3+2 UCX conda)
host_job(concurrency concurrency NODES 2+1rr)
host_job(teams teams NODES 1+1+1 LAUNCHERS prterun)
host_job(heap heap NODES 1+1+1)

host_program(member_teams member_teams.c)
host_job(member_teams member_teams PES 5 PATHS p2p ucx
  EXPECT_OUTPUT "is listed twice" "pass different lists" "different teams that overlap")
host_job(member_teams member_teams NODES 3+2rr 1+3)

host_program(any_buffer any_buffer.c)
target_link_libraries(host_any_buffer PRIVATE m)
host_job(any_buffer any_buffer PES 1 2 3 EXPECT_OUTPUT "106 is not a type" "for integers only"
  "own block has the same address" "expects 16 bytes from member 0, which sends 8")
host_job(any_buffer any_buffer PES 3 PATHS ucx)
host_job(any_buffer any_buffer NODES 3+2rr)
host_job(any_buffer.small_stage any_buffer PES 3 ENV SHMEM_SYMMETRIC_SIZE=16M GSHMEM_CHECK=1)
host_job(any_buffer.tree any_buffer PES 3 ENV GSHMEM_COLL_ALGORITHMS=sync=tree)

host_program(requests requests.c)
host_job(requests requests PES 1 3 EXPECT_OUTPUT "gshmem_exchange: this PE expects 8 bytes")
host_job(requests requests NODES 2+1)

host_program(survivors survivors.c)
host_job(survivors survivors LAUNCHERS none PATHS p2p ucx ENV LSAN_OPTIONS=detect_leaks=0
  REJECT_OUTPUT "gshmem:")

host_program(slow_path slow_path.c)
target_link_libraries(host_slow_path PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(host_slow_path PROPERTIES ENABLE_EXPORTS ON)
host_job(slow_path slow_path NODES 2+1 UCX system conda)
host_job(gpudirect_is_refused heap PATHS ucx ENV GSHMEM_GPUDIRECT=1 UCX_TLS=tcp EXPECT_STATUS nonzero
  EXPECT_OUTPUT "GSHMEM_GPUDIRECT=on needs CUDA support in UCX")

host_program(statuses statuses.c)
host_job(statuses statuses PES 3 EXPECT_OUTPUT "gshmem_team_split_strided: team .* was destroyed"
  "gshmem_ctx_create: ctx is NULL" "split_2d: the PEs ask for different teams")

host_program(polling polling.c)
set_target_properties(host_polling PROPERTIES ENABLE_EXPORTS ON)
host_job(polling polling LAUNCHERS none)

host_program(messages messages.c)
host_job(messages messages PES 1 2 NODES 2+1 EXPECT_OUTPUT "gshmem_send: buffer is NULL"
  "gshmem_recv: this PE expects 8 bytes, but PE . sends 100" "gshmem_recv: no buffer has")

# More PEs than any flat algorithm or node-sized table serves.
host_job(collectives collectives PES 19 PATHS p2p ucx)
host_job(reductions reductions PES 19 PATHS p2p ucx
  ARGS every_size_is_right reductions_follow_each_other_at_once)
host_job(shared_team teams PES 4 LAUNCHERS oshrun prterun
  ARGS the_shared_team_is_exactly_what_shmem_ptr_reaches)

if(CMAKE_CXX_COMPILER_LOADED)
  host_program(overloads overloads.cpp)
  host_job(overloads overloads PES 3)
else()
  gshmem_add_skipped_test(host.overloads "no C++ compiler")
endif()

host_program(legacy legacy.c)
set_target_properties(host_legacy PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
host_job(legacy legacy PES 3 PATHS p2p ucx)

host_program(profiler profiler.c)
host_job(profiler profiler PATHS p2p ucx)

host_program(observed observed.c)
host_job(timed_wait observed ARGS a_timed_wait_gives_up_and_goes_on PATHS p2p ucx)
host_job(stats observed ARGS known_calls ENV GSHMEM_STATS=1
  EXPECT_OUTPUT "PE 0: loads and stores +4 +3008 " "PE 0: network messages +0 +0 ")
host_job(stats observed ARGS known_calls ENV GSHMEM_STATS=1 PATHS ucx
  EXPECT_OUTPUT "PE 0: loads and stores +0 +0 " "PE 0: network messages +[0-9]+ +3[0-9]{3} ")
find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(GSHMEM_HAVE_CUDA AND NVTX_INCLUDE_DIR)
  add_library(nvtx_printer MODULE nvtx_printer.c)
  target_include_directories(nvtx_printer SYSTEM PRIVATE "${NVTX_INCLUDE_DIR}")
  set(profiled ENV NVTX_INJECTION64_PATH=$<TARGET_FILE:nvtx_printer> REJECT_OUTPUT FAILED)
  host_job(nvtx observed ARGS known_calls ${profiled} EXPECT_OUTPUT "^range shmem_putmem"
    "^range gshmem_long_atomic_fetch_add" "^range shmem_barrier_all")
  gshmem_add_job_test(NAME host.nvtx.streams TARGET faults_gpu_user GPU LAUNCHERS none ${profiled}
    EXPECT_OUTPUT "^range gshmem_long_p_on_stream" "^range gshmem_barrier_all_on_stream")
else()
  gshmem_add_skipped_test(host.nvtx "no NVTX headers")
endif()

include(Collectives.cmake)
include(Globals.cmake)
include(Memory.cmake)
include(Endings.cmake)
include(Network.cmake)

include("${PROJECT_SOURCE_DIR}/examples/OptionalMpi.cmake")
if(MPI_C_FOUND)
  host_program(with_mpi with_mpi.c)
  target_link_libraries(host_with_mpi PRIVATE MPI::MPI_C)
  set(mpi_job ENV LSAN_OPTIONS=detect_leaks=0 REJECT_OUTPUT gshmem) # Open MPI leaks
  foreach(order IN ITEMS MSsm SMms MSms SMsm MSm)
    host_job(with_mpi.${order} with_mpi ARGS ${order} PES 3 ${mpi_job})
  endforeach()
  host_job(with_mpi.MSsm with_mpi ARGS MSsm PATHS ucx ${mpi_job})
else()
  gshmem_add_skipped_test(host.with_mpi "no MPI")
endif()

add_test(NAME host.exports
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/exports.sh" $<TARGET_FILE:gshmem::gshmem>)
add_test(NAME host.settings
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/settings.sh" $<TARGET_FILE:host_lifecycle>)
set_tests_properties(host.exports host.settings PROPERTIES LABELS host TIMEOUT 60)

function(header_test compiler language standard)
  set(folders "$<TARGET_PROPERTY:gshmem::gshmem,INTERFACE_INCLUDE_DIRECTORIES>")
  add_test(NAME host.headers.${standard} COMMAND_EXPAND_LISTS
    COMMAND "${compiler}" -x ${language} -std=${standard} -Wall -Wextra -pedantic -Wundef -Werror
      -DGSHMEM_HEADER_WARNINGS "-I$<JOIN:$<FILTER:${folders},INCLUDE,.>,;-I>" -fsyntax-only "${CMAKE_CURRENT_SOURCE_DIR}/headers.c")
  set_tests_properties(host.headers.${standard} PROPERTIES LABELS host)
endfunction()

header_test("${CMAKE_C_COMPILER}" c c99)
header_test("${CMAKE_C_COMPILER}" c c11)
if(CMAKE_CXX_COMPILER_LOADED)
  header_test("${CMAKE_CXX_COMPILER}" c++ c++11)
endif()
