if(NOT TARGET stridegen_driver)
  return()
endif()

add_executable(stridegen_fuzz
  accumulations.cc chain_programs.cc choices.cc coverage.cc differential.cc draft.cc entry_checks.cc
  expressions.cc main.cc network_programs.cc programs.cc sample_f64.cc scan_programs.cc schedules.cc
  slices.cc sort_programs.cc sorts.cc stencil_programs.cc subscripts.cc sweep.cc templates.cc
  vector_programs.cc)
target_link_libraries(stridegen_fuzz PRIVATE stridegen_test_harness)
# Under the sanitizers, GCC 12 raises a false alarm in std::regex.
set_source_files_properties(differential.cc PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

# The fixed set. Failures are shrunk by running again with the seed that they print.
add_test(NAME fuzz.programs.cpu COMMAND stridegen_fuzz --count 100 --shrink 0)
add_test(NAME fuzz.vectors.cpu COMMAND stridegen_fuzz --vectors --count 100 --shrink 0)
add_test(NAME fuzz.chains.cpu COMMAND stridegen_fuzz --chains --count 20 --shrink 0)
add_test(NAME fuzz.stencils.cpu COMMAND stridegen_fuzz --stencils --count 30 --shrink 0)
add_test(NAME fuzz.networks.cpu COMMAND stridegen_fuzz --networks --count 8 --shrink 0)
add_test(NAME fuzz.scans.cpu COMMAND stridegen_fuzz --scans --count 30 --shrink 0)
add_test(NAME fuzz.sorts.cpu COMMAND stridegen_fuzz --sorts --count 12 --shrink 0)
set(aarch64_levels --target generic --target generic+dotprod --target generic+dotprod+i8mm)
add_test(NAME fuzz.vectors.aarch64
         COMMAND stridegen_fuzz --vectors ${aarch64_levels} --seed 100 --count 60 --shrink 0)
# Between them, these levels have an instruction for each operation that has no expansion.
add_test(NAME fuzz.reach
         COMMAND stridegen_fuzz --reach --target generic+dotprod+i8mm --target x86-64-v3 --count 400)
add_test(NAME fuzz.checks.cpu COMMAND stridegen_fuzz --checks --target cpu --count 20000)
add_test(NAME fuzz.sums.cpu COMMAND stridegen_fuzz --sums --count 24)
add_test(NAME fuzz.functions COMMAND stridegen_fuzz --sweep --count 2000000)
add_test(NAME fuzz.functions.f64 COMMAND stridegen_fuzz --f64 --count 200000)
foreach(device opencl vulkan)
  add_test(NAME fuzz.programs.${device}
           COMMAND stridegen_fuzz --target ${device} --seed 1000 --count 16 --shrink 0)
  add_test(NAME fuzz.scans.${device}
           COMMAND stridegen_fuzz --scans --target ${device} --seed 1000 --count 6 --shrink 0)
  add_test(NAME fuzz.sums.${device} COMMAND stridegen_fuzz --sums --target ${device} --count 8)
  add_test(NAME fuzz.checks.${device} COMMAND stridegen_fuzz --checks --target ${device} --count 2000)
endforeach()

# 1,000 programs under Node, and as many under Wine.
set(families programs vectors scans stencils chains sorts)
set(counts 450 350 80 70 30 20)
set(windows_targets mingw:x86-64-v3 msvc:x86-64-v3 mingw:x86-64 msvc:x86-64 mingw:x86-64-v3 msvc:x86-64-v3)
foreach(family count windows IN ZIP_LISTS families counts windows_targets)
  set(run stridegen_fuzz --${family} --count ${count} --shrink 0)
  list(REMOVE_ITEM run --programs)
  add_test(NAME fuzz.${family}.node COMMAND ${run} --target wasm --seed 10000)
  add_test(NAME fuzz.${family}.wine COMMAND ${run} --target ${windows} --seed 20000)
  set_tests_properties(fuzz.${family}.node fuzz.${family}.wine PROPERTIES
                       LABELS full FIXTURES_REQUIRED platforms)
endforeach()
