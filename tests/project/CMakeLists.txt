# These tests build programs of their own, which an instrumented library would refuse to load into.
if(OPX_SANITIZE)
  return()
endif()

add_executable(opx_program program.cpp)
target_link_libraries(opx_program PRIVATE opx::opx)
add_test(NAME Project.program.links_and_catches_a_panic COMMAND opx_program)
if(opx_has_fake_cuda)
  set_tests_properties(Project.program.links_and_catches_a_panic PROPERTIES
                       ENVIRONMENT_MODIFICATION "${opx_fake_cuda_environment}")
endif()

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
list(JOIN opx_peer_includes ":" peer_includes)
set(facts
  PROJECT_PEER_INCLUDES=${peer_includes}
  PROJECT_BUILD=${PROJECT_BINARY_DIR} PROJECT_CMAKE=${CMAKE_COMMAND} PROJECT_CPACK=${CMAKE_CPACK_COMMAND}
  PROJECT_CXX=${CMAKE_CXX_COMPILER} PROJECT_OPENBLAS=${OPX_OPENBLAS_LIBRARY} PYTHONDONTWRITEBYTECODE=1
  # CMake reads these itself, so the programs are built with this build's tools.
  CXX=${CMAKE_CXX_COMPILER} CMAKE_GENERATOR=${CMAKE_GENERATOR}
  CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER})

set(suites Compiles Example Layers Programs Subproject)
if(OPX_INSTALL)
  list(APPEND suites Debugger Installed Start)
endif()

# Each method of the class Suite in suite.py is one test.
foreach(suite IN LISTS suites)
  string(TOLOWER ${suite} module)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${module}.py)
  file(READ ${module}.py code)
  string(REGEX MATCHALL "def test_[a-z0-9_]+" methods "${code}")
  list(TRANSFORM methods REPLACE "def test_" "")
  set(python Python3::Interpreter)
  if(suite STREQUAL Programs AND EXISTS ${opx_venv}/bin/python)
    # This suite needs the NumPy that ./dev test installs.
    set(python ${opx_venv}/bin/python)
  endif()
  foreach(method IN LISTS methods)
    set(test Project.${module}.${method})
    add_test(NAME ${test} COMMAND ${python} -m unittest -v ${module}.${suite}.test_${method}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${test} PROPERTIES ENVIRONMENT "${facts}" SKIP_REGULAR_EXPRESSION "\\(skipped=1\\)"
                         TIMEOUT 1200)
  endforeach()
endforeach()
set_tests_properties(Project.subproject.example_builds_by_fetch_content Project.compiles.each_public_header_stands_alone
                     Project.compiles.program_is_clean_under_gcc Project.compiles.program_is_clean_under_clang
                     PROPERTIES LABELS rare)
