find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Adds a test program from this folder's .cpp files, and the tests and references below it and in ALSO_FROM.
function(opx_add_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" ALSO_FROM "")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  foreach(folder ${CMAKE_CURRENT_SOURCE_DIR} ${arg_ALSO_FROM})
    file(GLOB_RECURSE below CONFIGURE_DEPENDS ${folder}/*_test.cpp ${folder}/*references.cpp)
    list(APPEND sources ${below})
  endforeach()
  list(REMOVE_DUPLICATES sources)
  get_target_property(shared opx_test_references OPX_SOURCES)
  list(REMOVE_ITEM sources ${shared})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE GTest::gtest_main GTest::gmock opx_test_random opx_warnings
                        ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name} PRIVATE OPX_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Most tests take far longer to compile than to run. UBSan would triple that, and is there for the library's code.
  target_compile_options(${name} PRIVATE -O0 -fno-sanitize=undefined,float-cast-overflow)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 600)
  # The caller may yet add sources.
  cmake_language(EVAL CODE "cmake_language(DEFER CALL opx_finish_test_program ${name})")
endfunction()

# Adds a library of helpers that several test programs share.
function(opx_add_test_library name)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE sources)
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES OPX_SOURCES "${sources}")
  target_link_libraries(${name} PUBLIC GTest::gtest rapidcheck PRIVATE opx_warnings)
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_compile_features(${name} PUBLIC cxx_std_20)
  # These helpers are optimised, since they go through millions of elements.
  target_compile_options(${name} PRIVATE -O2 -fno-sanitize=undefined,float-cast-overflow)
  opx_finish_test_program(${name})
endfunction()

# Adds a program that a test runs. It isn't optimised, since compiling it takes longer than running it.
function(opx_add_helper_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE opx::opx opx_warnings)
  target_compile_options(${name} PRIVATE -O0)
endfunction()

function(opx_finish_test_program name)
  # TSan has to see the tests' own atomics and locks. Other sanitizers reuse the plain build's objects.
  if(OPX_PLAIN_BUILD AND NOT OPX_SANITIZE MATCHES thread)
    set(list ${OPX_PLAIN_BUILD}/test_objects/${name})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${list})
    file(READ ${list} objects)
    set_target_properties(${name} PROPERTIES SOURCES "${objects}" LINKER_LANGUAGE CXX)
  else()
    opx_compile_in_batches(${name})
    if(NOT CMAKE_CONFIGURATION_TYPES)
      file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/test_objects/${name} CONTENT $<TARGET_OBJECTS:${name}>)
    endif()
  endif()
endfunction()

opx_add_test_library(opx_test_random support/random.cpp)
opx_add_test_library(opx_test_references
  support/numbers.cpp support/predicate.cpp support/view.cpp support/sweep/op_call.cpp
  support/sweep/random_calls.cpp support/sweep/sweep.cpp support/sweep/ulp_survey.cpp
  ops/elementwise/references.cpp ops/elementwise/float_formulas.cpp ops/elementwise/plain_formulas.cpp
  ops/elementwise/complex_formulas.cpp
  ops/reduce/references.cpp ops/reduce/formulas.cpp
  linalg/blas_references.cpp linalg/lapack_references.cpp)
target_link_libraries(opx_test_references PUBLIC opx::opx opx_test_random)

# The fake CUDA for NVIDIA's libraries runs only on x86-64.
if(opx_has_cuda AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(opx_has_fake_cuda ON)
endif()
# The fake CUDA and its kernels are never instrumented, so those of a plain build serve.
set(opx_fake_cuda_build ${PROJECT_BINARY_DIR})
if(OPX_PLAIN_BUILD)
  set(opx_fake_cuda_build ${OPX_PLAIN_BUILD})
endif()
# This ENVIRONMENT_MODIFICATION makes a program find the fake CUDA.
set(opx_fake_cuda_environment
  LD_LIBRARY_PATH=path_list_prepend:${opx_fake_cuda_build}/fake_cuda
  OPX_CACHE_DIR=set:${opx_fake_cuda_build}/kernel_cache OPX_TEST_NEEDS_GPU=set:1)

# Has ctest run a test program on the fake CUDA. Started by hand, the same program finds the machine's own GPU.
function(opx_run_on_fake_cuda name)
  if(NOT opx_has_fake_cuda)
    return()
  endif()
  add_dependencies(${name} opx_fake_cuda)
  # gtest_discover_tests can't pass on a property whose value is a list.
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}_environment.cmake)
  file(CONFIGURE OUTPUT ${script} @ONLY CONTENT [[
foreach(test IN LISTS @name@_TESTS)
  set_tests_properties(${test} PROPERTIES ENVIRONMENT_MODIFICATION "@opx_fake_cuda_environment@")
endforeach()
]])
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script})
endfunction()

# The adapters' tests need the libraries that opx exchanges arrays with. Arrow comes from pyarrow's wheel.
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_path(OPX_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
set(opx_venv ${PROJECT_SOURCE_DIR}/build/venv)
file(GLOB opx_arrow_library ${opx_venv}/lib/python*/site-packages/pyarrow/libarrow.so.????)
file(GLOB opx_arrow_include ${opx_venv}/lib/python*/site-packages/pyarrow/include)
get_target_property(opx_peer_includes Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
list(APPEND opx_peer_includes ${opx_arrow_include} ${MPI_CXX_HEADER_DIR})

# This target holds what only the tests labelled `rare` need. `./dev test --all` builds it, and runs them.
add_custom_target(rare_tests)

include(GoogleTest)
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
# The other suites start programs, which an emulated test program can't do.
if(CMAKE_CROSSCOMPILING)
  list(FILTER suites INCLUDE REGEX "/(array|backends|executioner|io|ops)/CMakeLists.txt$")
endif()
foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
