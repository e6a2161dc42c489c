cmake_minimum_required(VERSION 3.22)
project(opx DESCRIPTION "An op-execution engine with cheap NaN checks and profiling" LANGUAGES CXX)

# Not given to project(), from where it would become the version of a host that states none.
set(opx_abi_version 0.1)
set(PROJECT_VERSION ${opx_abi_version}.0)

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests" ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
endif()

include(cmake/options.cmake)
include(cmake/dependencies.cmake)
include(cmake/cuda.cmake)
include(cmake/page.cmake)
include(cmake/batches.cmake)

# The library's code, which the tests of internals link too.
add_library(opx_objects OBJECT)
foreach(layer support array backends profiler executioner ops linalg io)
  file(GLOB_RECURSE layer_sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  list(FILTER layer_sources EXCLUDE REGEX "/backends/cuda/")
  target_sources(opx_objects PRIVATE ${layer_sources})
endforeach()
opx_embed_page(opx_objects)
if(opx_has_cuda)
  opx_add_cuda_backend(opx_objects)
endif()
target_include_directories(opx_objects PUBLIC include .)
target_link_libraries(opx_objects PUBLIC opx_dependencies opx_cuda_headers PRIVATE opx_warnings)
target_compile_features(opx_objects PUBLIC cxx_std_20)
target_compile_definitions(opx_objects PRIVATE OPX_VERSION="${PROJECT_VERSION}")
# A fused multiply-add happens only where the source asks for one. Nothing reads errno or traps, and without
# these two promises the compiler won't vectorise a loop that compares or takes a root.
target_compile_options(opx_objects PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math
                       -fno-semantic-interposition $<$<CONFIG:>:-O3>)
set_target_properties(opx_objects PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                      VISIBILITY_INLINES_HIDDEN ON CXX_EXTENSIONS OFF)
# It overloads the routines whose addresses vectors.cpp takes.
set_source_files_properties(linalg/sparse.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
opx_compile_in_batches(opx_objects)

add_library(opx SHARED $<TARGET_OBJECTS:opx_objects>)
add_library(opx::opx ALIAS opx)
target_include_directories(opx PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(opx PRIVATE $<BUILD_INTERFACE:opx_dependencies> $<BUILD_INTERFACE:opx_cuda_headers>)
target_compile_features(opx PUBLIC cxx_std_20)
# nodelete: threads that end after a dlclose still run the library's clean-up code.
target_link_options(opx PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(opx PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${opx_abi_version}
                      LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)

# An instrumented preload wouldn't load into other people's programs.
if(PROJECT_IS_TOP_LEVEL AND NOT OPX_SANITIZE)
  add_subdirectory(tools)
endif()
if(OPX_INSTALL)
  include(cmake/install.cmake)
endif()
if(OPX_MPI)
  add_subdirectory(distributed)
endif()

# As a host's subproject, opx is only the library.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

if(OPX_INSTALL)
  include(cmake/package.cmake)
endif()
if(OPX_BUILD_EXAMPLES OR (BUILD_TESTING AND NOT OPX_SANITIZE))
  add_subdirectory(examples)
endif()
if(OPX_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
