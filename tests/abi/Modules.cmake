# Modules that are served or refused. `includes` comes from CMakeLists.txt.

host_side(abi_modules modules.cpp)
target_include_directories(abi_modules PRIVATE "${PROJECT_SOURCE_DIR}/include/gshmem/compat")

set(part "${PROJECT_SOURCE_DIR}/tests/gpu/linked_part.cu")
list(GET CMAKE_CUDA_ARCHITECTURES 0 architecture)
string(REGEX MATCH "^[0-9]+" architecture "${architecture}")
if(NOT architecture)
  set(architecture 75)
endif()
set(nvcc "${CMAKE_CUDA_COMPILER}" -arch=sm_${architecture})
if(CMAKE_CUDA_HOST_COMPILER)
  list(APPEND nvcc -ccbin "${CMAKE_CUDA_HOST_COMPILER}")
endif()

# Compiles a module for the driver to load. Further arguments go to nvcc.
function(image name)
  add_custom_command(OUTPUT ${name} DEPENDS "${part}" gshmem_api DEPFILE ${name}.d VERBATIM
    COMMAND ${nvcc} ${includes} -DKERNEL=offline --Werror=all-warnings ${ARGN} "${part}"
      -MD -MF ${name}.d -o ${name})
  target_sources(abi_modules PRIVATE ${name})
endfunction()

# Makes machine code of PTX, which is quicker than a second compilation.
function(assembled name ptx)
  add_custom_command(OUTPUT ${name} DEPENDS ${ptx} VERBATIM
    COMMAND ${nvcc} -cubin ${ARGN} ${ptx} -o ${name})
  target_sources(abi_modules PRIVATE ${name})
endfunction()

image(checked.ptx -ptx -DGSHMEM_CHECK)
image(p2p_only.fatbin -fatbin -DGSHMEM_P2P_ONLY)
image(rdc.ptx -ptx -rdc=true -std=c++11)
image(rdc_p2p_only.ptx -ptx -rdc=true -DGSHMEM_P2P_ONLY -UKERNEL -DKERNEL=second)
assembled(rdc.cubin rdc.ptx -rdc=true)
assembled(rdc_p2p_only.cubin rdc_p2p_only.ptx -rdc=true)
add_custom_command(OUTPUT linked.cubin DEPENDS rdc.cubin rdc_p2p_only.cubin VERBATIM
  COMMAND ${nvcc} -dlink -cubin rdc.cubin rdc_p2p_only.cubin -o linked.cubin)
target_sources(abi_modules PRIVATE linked.cubin)

# The simulator runs no machine code, so this reads what a driver would find in it.
add_test(NAME abi.modules.linked_symbols COMMAND "${PROJECT_SOURCE_DIR}/tests/launch/expect"
  --expect " 512 OBJECT .* gshmemi_module_state$" --expect " gshmemi_module_info$"
  --expect " gshmemi_module_is_p2p_only$" --expect " gshmemi_module_has_level_1$"
  --reject "gshmemi_module_state.*gshmemi_module_state" --reject gshmemi_module_checks
  -- readelf --symbols --wide linked.cubin)

function(module_job name image)
  gshmem_add_job_test(NAME abi.modules.${name} TARGET abi_modules TIMEOUT 30 ${ARGN}
    ENV "TEST_IMAGE=${CMAKE_CURRENT_BINARY_DIR}/${image}")
endfunction()

set(alone GPU LAUNCHERS none)
set(refusal "gshmem_module_init: the module was compiled")
set(newer "for a newer gshmem .*upgrade it, or recompile")
set(abi_3 "for device ABI 3, but this library has ABI 4; recompile")
set(no_peer_access "with GSHMEM_P2P_ONLY, but this GPU has no peer access to PE [01]")
set(unchecked "with -DGSHMEM_CHECK, and loaded after init; set GSHMEM_CHECK=1")
string(REPLACE ";" . abi_3 "${abi_3}")
string(REPLACE ";" . unchecked "${unchecked}")

module_job(fatbin p2p_only.fatbin ARGS the_image_is_served GPU)
module_job(rdc rdc.ptx ARGS the_image_is_served GPU PATHS ucx)
module_job(cubin linked.cubin ARGS the_image_is_served ${alone} NEEDS_HARDWARE)
module_job(checked checked.ptx ARGS the_image_is_served ${alone} ENV GSHMEM_CHECK=1)
module_job(unchecked checked.ptx ARGS the_image_is_refused ${alone}
  EXPECT_OUTPUT "${refusal} ${unchecked}")
module_job(no_peer_access p2p_only.fatbin ARGS the_image_is_refused SIMULATOR
  ENV GPUSIM_PEER_ACCESS=0 EXPECT_OUTPUT "${refusal} ${no_peer_access}")
module_job(other_ages p2p_only.fatbin ${alone}
  ARGS older_levels_are_served_and_newer_ones_refused a_module_without_info_is_refused
  EXPECT_OUTPUT "${refusal} ${newer}" "${refusal} ${abi_3}")
module_job(linked rdc.ptx ARGS one_linked_file_can_have_a_module_refused ${alone}
  EXPECT_OUTPUT "${refusal} ${newer}" "${refusal} ${unchecked}")

foreach(age IN ITEMS abi_3 newer)
  add_library(abi_library_${age} MODULE other_age.c)
  target_link_libraries(abi_library_${age} PRIVATE gshmem::gshmem)
  gshmem_warnings(abi_library_${age})
  add_dependencies(abi_modules abi_library_${age})
endforeach()
target_compile_definitions(abi_library_newer PRIVATE NEWER)

# "loaded" shows that the library's constructors returned.
function(late_job test age call status)
  gshmem_add_job_test(NAME abi.modules.${test} TARGET abi_modules ARGS ${test} ${alone} TIMEOUT 30
    ENV "TEST_LIBRARY=$<TARGET_FILE:abi_library_${age}>" EXPECT_STATUS ${status}
    EXPECT_OUTPUT ^loaded
      "^gshmem: PE 0: ${call}: the CUDA code in .*library_${age}.so was compiled ${${age}}")
endfunction()

late_job(load_and_refresh abi_3 gshmem_module_refresh 1)
late_job(load_and_malloc newer gshmem_malloc 1)
late_job(load_and_finalize abi_3 shmem_finalize 1)
late_job(a_refused_library_can_be_unloaded newer "a launch" 0)

# Loaded before main, it is refused by init, and only by an init that attaches a GPU.
set(preloaded COMMAND env "LD_PRELOAD=$<TARGET_FILE:abi_library_abi_3>")
gshmem_add_job_test(NAME abi.modules.at_start ${preloaded} $<TARGET_FILE:abi_modules> ${alone}
  EXPECT_STATUS 1 EXPECT_OUTPUT "^gshmem: PE 0: gshmem_init: the CUDA code in .* compiled ${abi_3}")
gshmem_add_job_test(NAME abi.modules.without_a_gpu ${preloaded} $<TARGET_FILE:gshmem-info>
  LAUNCHERS none ENV GSHMEM_GPU=off EXPECT_OUTPUT "Device ABI 4, level [1-9]"
  REJECT_OUTPUT "was compiled")
