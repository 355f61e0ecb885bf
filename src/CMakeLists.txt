configure_file(../include/gshmem/version.h.in "${PROJECT_BINARY_DIR}/include/gshmem/version.h" @ONLY)

# The API, from its tables.
file(GLOB tables CONFIGURE_DEPENDS api/tables/*.ini)
set(api_sources "${CMAKE_CURRENT_BINARY_DIR}/api/device_call_names.c")
foreach(table IN LISTS tables)
  get_filename_component(name "${table}" NAME_WE)
  list(APPEND api_sources "${CMAKE_CURRENT_BINARY_DIR}/api/${name}.c")
endforeach()
set(api_headers shmem_api.h pshmem_api.h gshmem_api.h gshmem_device_api.h
  gshmem_host_pass_api.h nvshmem_api.h nvshmem_definitions.h nvshmem_device_api.h
  nvshmem_host_pass_api.h)
list(TRANSFORM api_headers PREPEND "${PROJECT_BINARY_DIR}/include/gshmem/")
set(exports "${CMAKE_CURRENT_BINARY_DIR}/exports.map")
add_custom_command(OUTPUT api.stamp
  BYPRODUCTS ${api_sources} ${api_headers} "${exports}"
  COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/api/generate.py" "${PROJECT_BINARY_DIR}"
  COMMAND "${CMAKE_COMMAND}" -E touch api.stamp
  DEPENDS ${tables} api/types.ini api/cuda_headers.py api/generate.py api/headers.py
    api/nvshmem.ini api/nvshmem.py ../include/gshmem/compat/nvshmem_glue.h
    api/name_lists.py api/routine_numbers.py api/routine_numbers.txt api/routines.py
  COMMENT "Generating the API" VERBATIM)
include(../cmake/HiddenMacros.cmake)
add_custom_target(gshmem_api DEPENDS api.stamp hidden_macros.stamp)
string(REPLACE "${PROJECT_BINARY_DIR}/include/" "" generated "${api_headers};${hiding_headers}")
set_target_properties(gshmem_api PROPERTIES GSHMEM_HEADERS "${generated}")

# A new collective's folder joins by itself.
file(GLOB_RECURSE coll_sources CONFIGURE_DEPENDS coll/*.c)
list(FILTER coll_sources EXCLUDE REGEX "/ucc/module.c$")

add_library(gshmem SHARED
  ${api_sources}
  # base
  base/copy.c base/cpu.c base/descriptors.c base/error.c base/guard.c base/module.c
  base/peer_copy.c base/rows.c base/settings.c base/short_floats.c base/stats.c base/thread.c
  base/trace.c base/wait.c
  # bootstrap
  bootstrap/bootstrap.c bootstrap/id_client.c bootstrap/id_connect.c bootstrap/id_job.c
  bootstrap/id_server.c bootstrap/id_wire.c bootstrap/interfaces.c bootstrap/launcher.c
  bootstrap/pmix.c bootstrap/pmix_library.c bootstrap/watchdog.c
  # heap
  heap/allocator.c heap/blocks.c heap/checks.c heap/executable.c heap/fingerprint.c
  heap/globals.c heap/globals_file.c heap/globals_move.c heap/globals_segments.c heap/huge_pages.c
  heap/gpu_segment.c heap/host_segments.c heap/memory_limits.c heap/multicast.c heap/node.c
  heap/node_socket.c heap/segments.c
  # gpu
  gpu/inbox.c gpu/kernel_errors.c gpu/kernel_notes.c gpu/launch.c gpu/modules.c gpu/stream_order.c
  # transport
  transport/cards.c transport/dispatch.c transport/exit.c transport/queue.c transport/retire.c
  transport/keys.c transport/link.c transport/origin.c transport/progress.c transport/remote.c
  transport/target.c transport/window.c transport/worker.c transport/shm/mailbox.c transport/network.c
  # rma
  rma/atomic.c rma/await.c rma/exchange.c rma/lock.c rma/pipe.c rma/proxy.c rma/request.c rma/short_atomic.c rma/staging.c
  rma/stream.c rma/stream_pipe.c rma/strided.c rma/transfer.c
  # team
  team/active_set.c team/agree.c team/barrier.c team/context.c team/diagnosis.c team/group.c
  team/rendezvous.c team/schedule.c team/split.c team/stage.c team/start_up.c team/team.c team/topology.c team/workspace.c
  ${coll_sources}
  # runtime
  runtime/adopted.c runtime/agreement.c runtime/attach.c runtime/gpu_chunks.c runtime/heaps.c runtime/lifecycle.c runtime/memory.c
  runtime/fabric.c runtime/gpudirect.c runtime/multicast.c runtime/query.c runtime/report.c runtime/shutdown.c
  # nvshmem
  nvshmem/allocate.c nvshmem/buffers.c nvshmem/hints.c nvshmem/mpi_abi.c nvshmem/settings.c
  nvshmem/start.c nvshmem/teams.c)
add_library(gshmem::gshmem ALIAS gshmem)
add_library(gshmem_ucx MODULE
  transport/ucx/context.c transport/ucx/module.c transport/ucx/requests.c transport/ucx/rma.c)
add_dependencies(gshmem gshmem_api gshmem_ucx)

set(public_includes
  "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/kernels" "${PROJECT_BINARY_DIR}/include")
foreach(target IN ITEMS gshmem gshmem_ucx)
  gshmem_warnings(${target})
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_include_directories(${target} PRIVATE .)
  foreach(folder IN LISTS public_includes)
    target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  endforeach()
  set_target_properties(${target} PROPERTIES
    C_STANDARD 11 C_STANDARD_REQUIRED ON C_VISIBILITY_PRESET hidden)
endforeach()

set_target_properties(gshmem PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib" LINK_DEPENDS "${exports}")
target_link_libraries(gshmem PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# PMIx is loaded only under a launcher. It may live outside the loader's path, as on most clusters.
target_include_directories(gshmem SYSTEM PRIVATE "${GSHMEM_PMIX_INCLUDE_DIR}")
get_filename_component(pmix_folder "${GSHMEM_pmix_LIBRARY}" DIRECTORY)
if(NOT pmix_folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
  set_target_properties(gshmem PROPERTIES BUILD_RPATH "${pmix_folder}" INSTALL_RPATH "${pmix_folder}")
endif()
# Exit, fork and fault handlers point into the library, so it must never be unloaded.
target_link_options(gshmem PRIVATE "LINKER:--version-script=${exports}" "LINKER:-z,nodelete")
# A traced routine calls itself, which a profiler that interposes its name must not see.
target_link_options(gshmem PRIVATE "LINKER:-Bsymbolic-functions")
# For the stack walk in base/thread.c, without a further library to load.
target_link_options(gshmem PRIVATE -static-libgcc)
gshmem_tune(gshmem)
if(PROJECT_IS_TOP_LEVEL)
  # For other projects the public headers are system headers, which give no warnings.
  target_compile_definitions(gshmem PUBLIC $<BUILD_INTERFACE:GSHMEM_HEADER_WARNINGS>)
endif()
# Fused multiply-adds would make a complex product depend on the CPU.
set_source_files_properties(coll/arithmetic/combine.c PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

add_library(gshmem_static STATIC $<TARGET_OBJECTS:gshmem>)
add_library(gshmem::gshmem_static ALIAS gshmem_static)
set_target_properties(gshmem_static PROPERTIES OUTPUT_NAME gshmem LINKER_LANGUAGE C
  ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
target_link_libraries(gshmem_static INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
foreach(folder IN LISTS public_includes)
  target_include_directories(gshmem_static INTERFACE "$<BUILD_INTERFACE:${folder}>")
endforeach()

set_target_properties(gshmem_ucx PROPERTIES PREFIX "" OUTPUT_NAME ucx
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/gshmem")
target_link_libraries(gshmem_ucx PRIVATE gshmem_dep::ucx Threads::Threads)

include(coll/ucc/Module.cmake)

if(GSHMEM_HAVE_CUDA)
  include(../kernels/Embed.cmake)
  gshmem_embed_kernels(kernels_source ${public_includes})
  target_sources(gshmem PRIVATE driver/cuda_context.c driver/cuda_driver.c driver/gpu_cuda.c driver/gpu_multicast.c
    driver/gpu_pinned.c driver/gpu_streams.c driver/nvml.c "${kernels_source}")
  target_include_directories(gshmem SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  set(cuda_feature "CUDA ${CUDAToolkit_VERSION}")
else()
  target_sources(gshmem PRIVATE driver/gpu_none.c)
  set(cuda_feature "no CUDA: host memory only")
endif()
set_source_files_properties(runtime/report.c PROPERTIES
  COMPILE_DEFINITIONS "GSH_BUILD_CUDA=\"${cuda_feature}\"")

if(GSHMEM_SANITIZER_TESTS)
  include(../cmake/SanitizedLibraries.cmake)
endif()
