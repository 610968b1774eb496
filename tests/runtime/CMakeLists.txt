# These tests need no compiler: their shaders are in shaders/. They fail without PoCL and lavapipe.
find_package(OpenCL REQUIRED)
find_package(Vulkan REQUIRED COMPONENTS glslangValidator)

set(spirv_files "")
function(add_spirv name source)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}.spv)
  add_custom_command(OUTPUT ${output} DEPENDS shaders/${source}.comp VERBATIM
    COMMAND Vulkan::glslangValidator --quiet --target-env vulkan1.1 ${ARGN} -o ${output}
            ${CMAKE_CURRENT_SOURCE_DIR}/shaders/${source}.comp)
  set(spirv_files ${spirv_files} ${output} PARENT_SCOPE)
endfunction()

foreach(name dot fold number pick spin)
  add_spirv(${name} ${name})
endforeach()
add_spirv(round32 round -DREAL=float)
add_spirv(round64 round -DREAL=double -DSPECIALS)
set(types 32f 16f 32i 32ui 8i 8ui)
set(prefixes "" "" i u i u)
foreach(type prefix IN ZIP_LISTS types prefixes)
  foreach(rank 2 3)
    set(macros -DTEXTURE=${prefix}texture${rank}D -DIMAGE=${prefix}image${rank}D -DCOORD=ivec${rank})
    add_spirv(mirror_r${type}_${rank} mirror ${macros} -DFORMAT=r${type} -DSWIZZLE=xyzw)
    add_spirv(mirror_rgba${type}_${rank} mirror ${macros} -DFORMAT=rgba${type} -DSWIZZLE=wzyx)
  endforeach()
endforeach()

add_library(runtime_test_support OBJECT support.cc views.cc ${spirv_files})
target_include_directories(runtime_test_support PUBLIC ${PROJECT_SOURCE_DIR})
configure_file(shaders/kernels.cl kernels.cl COPYONLY)
target_compile_definitions(runtime_test_support PRIVATE SHADER_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(runtime_test_support PUBLIC stridegen_runtime GTest::gtest_main ${CMAKE_DL_LIBS})

add_library(runtime_array_test OBJECT array_test.cc)
target_link_libraries(runtime_array_test PRIVATE runtime_test_support)
set_target_properties(runtime_array_test PROPERTIES CXX_STANDARD 17)

add_executable(runtime_test
  cache_test.cc context_test.cc device_test.cc interop_test.cc sharing_test.cc tensor_test.cc)
target_link_libraries(runtime_test PRIVATE
  runtime_array_test runtime_test_support OpenCL::OpenCL Vulkan::Vulkan)

add_executable(runtime_faults_test
  cache_driver_test.cc faults_test.cc interposer.cc limits_test.cc memory_test.cc rounding_test.cc)
target_link_libraries(runtime_faults_test PRIVATE runtime_test_support)

add_executable(runtime_portability_test portability_test.cc)
target_link_libraries(runtime_portability_test PRIVATE
  stridegen_runtime GTest::gtest_main ${CMAKE_DL_LIBS})
set_target_properties(runtime_faults_test runtime_portability_test PROPERTIES ENABLE_EXPORTS ON)

add_executable(runtime_abi_test abi_test.c)
target_link_libraries(runtime_abi_test PRIVATE stridegen_abi)
target_compile_options(runtime_abi_test PRIVATE -pedantic)
set_target_properties(runtime_abi_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)

foreach(program runtime_test runtime_faults_test runtime_portability_test)
  gtest_discover_tests(${program} TEST_PREFIX runtime. TEST_FILTER -Canary.* NO_PRETTY_VALUES
    DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS runtime)
endforeach()

add_test(NAME runtime.Abi.LayoutsAndConstantsStay COMMAND runtime_abi_test)
add_test(NAME runtime.Abi.ExportsStay
  COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:stridegen_runtime> -DNM=${CMAKE_NM}
          -DOBJDUMP=${CMAKE_OBJDUMP} -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)

function(add_checked_test name checker filter)
  add_test(NAME runtime.${name}
    COMMAND ${CMAKE_COMMAND} -DCHECKER=${checker} -DPROGRAM=$<TARGET_FILE:runtime_test>
            -DFILTER=${filter} -P ${CMAKE_CURRENT_SOURCE_DIR}/checked.cmake)
endfunction()
add_checked_test(Oclgrind.FindsNothing oclgrind "*/opencl:OwnOpenCl.*-*Large*")
add_checked_test(ValidationLayer.FindsNothing validation "*/vulkan:*Vulkan.*-*LargeNumbersOfCalls*")

get_directory_property(plain_tests TESTS)
set_tests_properties(${plain_tests} PROPERTIES LABELS runtime)
