# What `cmake --install` and CPack deliver. Every path in it is relative, so the tree can be moved.
include(CMakePackageConfigHelpers)

# Under share/, where find_package looks whatever machine the project builds for.
set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/stridegen)
set(runtime_sources ${CMAKE_INSTALL_DATADIR}/stridegen/runtime)
set(configured ${PROJECT_BINARY_DIR}/package)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(stridegen PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
if(NOT STRIDEGEN_STATIC_LLVM)
  set_target_properties(stridegen PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
install(TARGETS stridegen stridegen_runtime stridegen_te stridegen_tir)
install(DIRECTORY runtime/include/ te/include/ tir/include/ TYPE INCLUDE)

# The manual and the samples keep their relative positions, so that the links between them work.
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs editors samples TYPE DOC)

# The runtime's sources, for cross-compiling. They keep their own headers, since the installed ones
# may lie in /usr/include, among the host's.
install(DIRECTORY runtime/ DESTINATION ${runtime_sources})
find_file(STRIDEGEN_DLPACK_HEADER dlpack/dlpack.h HINTS ${dlpack_DIR}/../../../include REQUIRED)
foreach(folder ${CMAKE_INSTALL_INCLUDEDIR} ${runtime_sources}/include)
  install(FILES ${STRIDEGEN_DLPACK_HEADER} DESTINATION ${folder}/stridegen)
endforeach()

get_target_property(runtime_soversion stridegen_runtime SOVERSION)
configure_package_config_file(cmake/stridegen-config.cmake.in ${configured}/stridegen-config.cmake
  INSTALL_DESTINATION ${package_folder}
  PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR runtime_sources
  NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${configured}/stridegen-config-version.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES ${configured}/stridegen-config.cmake ${configured}/stridegen-config-version.cmake
              cmake/stridegen-functions.cmake cmake/stridegen-toolchain.cmake
        DESTINATION ${package_folder})
install(DIRECTORY cmake/scripts DESTINATION ${package_folder})

set(pkgconfig_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pkgconfig_to_include ${pkgconfig_folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/stridegen.pc.in ${configured}/stridegen.pc @ONLY)
install(FILES ${configured}/stridegen.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# A parent project has its own packages.
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The stridegen developers")
  set(CPACK_PACKAGE_DESCRIPTION
      "Compiles tensor expressions to checked kernels for the CPU, OpenCL and Vulkan.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # dpkg-shlibdeps meets LLVM through a link in the RPATH, and cannot tell which package that is.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libllvm19)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, cmake (>= 3.25)")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ocl-icd-libopencl1, libvulkan1")
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)  # which also makes dpkg run ldconfig
  include(CPack)
endif()
