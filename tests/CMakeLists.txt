find_package(GTest REQUIRED)

# A test program from the .cpp files of the calling folder.
function(opx_add_test_program name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE GTest::gtest_main GTest::gmock opx_warnings ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name} PRIVATE OPX_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Most tests take far longer to compile than to run. UBSan would triple that, and is there for the library's code.
  target_compile_options(${name} PRIVATE -O0 -fno-sanitize=undefined,float-cast-overflow)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 600)
  # The caller may yet add sources.
  cmake_language(EVAL CODE "cmake_language(DEFER CALL opx_finish_test_program ${name})")
endfunction()

function(opx_finish_test_program name)
  # TSan has to see the tests' own atomics and locks. The others are there for the library.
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

# The stand-in for NVIDIA's libraries runs only on x86-64.
if(opx_has_cuda AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(opx_has_stand_in ON)
endif()
# It is never instrumented, and nor are its kernels, so those of a plain build serve.
set(opx_stand_in_build ${PROJECT_BINARY_DIR})
if(OPX_PLAIN_BUILD)
  set(opx_stand_in_build ${OPX_PLAIN_BUILD})
endif()
# What makes a program find it, as an ENVIRONMENT_MODIFICATION.
set(opx_stand_in_environment
  LD_LIBRARY_PATH=path_list_prepend:${opx_stand_in_build}/stand_in
  OPX_CACHE_DIR=set:${opx_stand_in_build}/kernel_cache OPX_TEST_NEEDS_GPU=set:1)

# Has ctest run a test program on the stand-in. Started by hand, the same program finds the machine's own GPU.
function(opx_run_on_stand_in name)
  if(NOT opx_has_stand_in)
    return()
  endif()
  add_dependencies(${name} opx_stand_in)
  # gtest_discover_tests can't pass on a property whose value is a list.
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}_environment.cmake)
  file(CONFIGURE OUTPUT ${script} @ONLY CONTENT [[
foreach(test IN LISTS @name@_TESTS)
  set_tests_properties(${test} PROPERTIES ENVIRONMENT_MODIFICATION "@opx_stand_in_environment@")
endforeach()
]])
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script})
endfunction()

# The libraries that opx exchanges arrays with. pyarrow's wheel has Arrow's C++ library and headers.
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_path(OPX_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
set(opx_venv ${PROJECT_SOURCE_DIR}/build/venv)
file(GLOB opx_arrow_library ${opx_venv}/lib/python*/site-packages/pyarrow/libarrow.so.????)
file(GLOB opx_arrow_include ${opx_venv}/lib/python*/site-packages/pyarrow/include)
get_target_property(opx_peer_includes Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
list(APPEND opx_peer_includes ${opx_arrow_include} ${MPI_CXX_HEADER_DIR})

include(GoogleTest)
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
# The others start programs, which an emulated one can't.
if(CMAKE_CROSSCOMPILING)
  list(FILTER suites INCLUDE REGEX "/(catalogue|engine|io|ops)/CMakeLists.txt$")
endif()
foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
