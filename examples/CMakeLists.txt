# This folder is also a project of its own: copy it anywhere, and build it against an installed opx.
cmake_minimum_required(VERSION 3.22)
project(opx_examples LANGUAGES CXX)

if(NOT TARGET opx::opx)
  find_package(opx REQUIRED)
endif()

foreach(example tutorial outliers faults precision make_tables encoder decoder tracking)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE opx::opx)
  # With line tables, a panic's call stack and a report's callers show source lines.
  target_compile_options(${example} PRIVATE -g1)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  find_package(opx_mpi QUIET)
endif()
if(TARGET opx::mpi)
  add_executable(outliers_mpi mpi/outliers.cpp)
  target_link_libraries(outliers_mpi PRIVATE opx::mpi)
endif()
