cmake_minimum_required(VERSION 3.22)
project(opx DESCRIPTION "An op-execution engine with cheap NaN checks and profiling" LANGUAGES CXX)

# project() isn't given the version, since a parent project that states none would inherit it.
set(opx_abi_version 0.2)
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

# The code that libopx shares with the tools. The preload links it, so it may need no other library.
file(GLOB common_sources CONFIGURE_DEPENDS support/common/*.cpp)
add_library(opx_common STATIC ${common_sources})
target_include_directories(opx_common PUBLIC include .)
target_include_directories(opx_common SYSTEM PRIVATE ${OPX_UTFCPP_INCLUDE_DIR})
target_link_libraries(opx_common PRIVATE opx_warnings)
target_compile_features(opx_common PUBLIC cxx_std_20)
target_compile_options(opx_common PRIVATE $<$<CONFIG:>:-O3>)

# The library's code, which the tests of internals link too.
add_library(opx_objects OBJECT)
foreach(layer support array backends profiler executioner ops linalg io)
  file(GLOB_RECURSE layer_sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  list(FILTER layer_sources EXCLUDE REGEX "/backends/cuda/")
  list(REMOVE_ITEM layer_sources ${common_sources})
  target_sources(opx_objects PRIVATE ${layer_sources})
endforeach()
opx_embed_page(opx_objects)
if(opx_has_cuda)
  opx_add_cuda_backend(opx_objects)
endif()
target_link_libraries(opx_objects PUBLIC opx_common opx_dependencies opx_cuda_headers PRIVATE opx_warnings)
target_compile_definitions(opx_objects PRIVATE OPX_VERSION="${PROJECT_VERSION}")
# A fused multiply-add happens only where the source asks for one. Nothing reads errno or traps, and without
# these two promises the compiler won't vectorise a loop that compares or takes a root.
target_compile_options(opx_objects PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math
                       -fno-semantic-interposition $<$<CONFIG:>:-O3>)
# Kernels are aligned, or their speed moves by up to 10% with the size of whatever is linked before them.
file(GLOB_RECURSE cpu_sources backends/cpu/*.cpp)
foreach(source IN LISTS cpu_sources)
  file(STRINGS ${source} has_kernels REGEX "foreach_target\\.h")
  if(has_kernels)
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -falign-functions=64)
  endif()
endforeach()
# The loops over small matrices are too short to gain from what -O3 adds, which doubles their time to compile.
set_property(SOURCE backends/cpu/linalg/small_product_kernels.cpp backends/cpu/linalg/small_system_kernels.cpp
             backends/cpu/linalg/tiny_system_kernels.cpp backends/cpu/linalg/medium_system_kernels.cpp
             APPEND PROPERTY COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O2>)
set_target_properties(opx_objects opx_common PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                      VISIBILITY_INLINES_HIDDEN ON CXX_EXTENSIONS OFF)
# sparse.cpp overloads the routines whose addresses vectors.cpp takes, so it is compiled alone. So is
# elementwise_op.cpp: beside its callers, g++ would clone its functions and not flatten the clones.
set_source_files_properties(linalg/sparse.cpp ops/elementwise/elementwise_op.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# It has no arithmetic, and joining fields that were just stored into vectors would stall the CPU.
set_property(SOURCE ops/elementwise/elementwise_op.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-tree-slp-vectorize)
# This file takes the offsets of private members, for the debugger.
set_source_files_properties(array/debug_offsets.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_OPTIONS "-fno-access-control;-Wno-invalid-offsetof")
opx_compile_in_batches(opx_objects)

add_library(opx SHARED $<TARGET_OBJECTS:opx_objects>)
add_library(opx::opx ALIAS opx)
target_include_directories(opx PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(opx PRIVATE $<BUILD_INTERFACE:opx_common> $<BUILD_INTERFACE:opx_dependencies>
                      $<BUILD_INTERFACE:opx_cuda_headers>)
target_compile_features(opx PUBLIC cxx_std_20)
# The library is never unloaded, since threads that end after a dlclose still run its clean-up code.
target_link_options(opx PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
# support/process/static_guards.cpp says why these are wrapped.
target_link_options(opx PRIVATE LINKER:--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort)
set_target_properties(opx PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${opx_abi_version}
                      LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
# gdb looks for a script of this name beside each library that it loads.
file(GENERATE OUTPUT $<TARGET_FILE:opx>-gdb.py INPUT ${PROJECT_SOURCE_DIR}/tools/gdb/printers.py)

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

# As a subproject, opx is only the library.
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
