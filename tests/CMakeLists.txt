# One folder for each source folder. A test with the label `full` is slow, and runs only under
# `./dev test --full`.
find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
