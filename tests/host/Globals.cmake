# globals.c, once for each way of linking a program.

include(CheckCSourceCompiles)

function(globals_variant name bss_bytes)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "COMPILE;LINK;PATHS")
  list(JOIN arg_COMPILE " " CMAKE_REQUIRED_FLAGS)
  set(CMAKE_REQUIRED_LINK_OPTIONS ${arg_LINK})
  set(CMAKE_REQUIRED_QUIET ON)
  check_c_source_compiles("int main(void) { return 0; }" GSHMEM_CAN_LINK_${name})
  if(NOT GSHMEM_CAN_LINK_${name})
    gshmem_add_skipped_test(host.globals.${name} "the compiler cannot link such a program")
    return()
  endif()
  host_program(globals_${name} globals.c)
  target_compile_definitions(host_globals_${name} PRIVATE BSS_BYTES=${bss_bytes}UL)
  target_compile_options(host_globals_${name} PRIVATE ${arg_COMPILE})
  target_link_options(host_globals_${name} PRIVATE ${arg_LINK})
  host_job(globals.${name} globals_${name} PATHS p2p ${arg_PATHS})
endfunction()

globals_variant(pie 300000000 COMPILE -fPIE LINK -pie PATHS ucx)
if(TARGET host_globals_pie)
  gshmem_add_job_test(NAME host.globals.one_private_pe LABELS host PES 4 ENV TEST_ONE_PRIVATE_PE=1
    COMMAND sh -c "[ $PMIX_RANK != 1 ] || export GSHMEM_MAP_GLOBALS=off && exec $0"
      $<TARGET_FILE:host_globals_pie>)
endif()
globals_variant(no_pie 300000000 COMPILE -fno-pie LINK -no-pie)
globals_variant(lld 300000000 LINK -fuse-ld=lld)
globals_variant(huge 4500000000 COMPILE -mcmodel=medium PATHS ucx)
globals_variant(asan 3000000 COMPILE -fsanitize=address LINK -fsanitize=address PATHS ucx)
