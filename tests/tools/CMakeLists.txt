if(NOT TARGET opx_command)
  return()
endif()

add_library(blas_mock MODULE blas_mock.cpp)
target_link_libraries(blas_mock PRIVATE Threads::Threads opx_warnings)
target_compile_options(blas_mock PRIVATE -O2 -g)  # The mock needs a real tail call, and lines.

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
set(facts
  PROJECT_OPX=$<TARGET_FILE:opx_command> PROJECT_PRELOAD=$<TARGET_FILE:opx_preload>
  PROJECT_MOCK=$<TARGET_FILE:blas_mock> PROJECT_OUTLIERS=$<TARGET_FILE:outliers>
  PROJECT_ENDINGS=$<TARGET_FILE:opx_test_endings> PROJECT_WHEELS_PYTHON=${opx_venv}/bin/python
  PROJECT_OPENBLAS=${OPX_OPENBLAS_LIBRARY} PROJECT_NETLIB=/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/blas
  PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/project)

# Each class is one test.
foreach(module command_test endings_test preload_test run_test scripts_test terminal_test)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${module}.py)
  file(STRINGS ${module}.py suites REGEX "^class .*ToolTest")
  list(FILTER suites EXCLUDE REGEX "^class [A-Za-z]+ToolTest")
  list(TRANSFORM suites REPLACE "class ([A-Za-z]+).*" "\\1")
  foreach(suite IN LISTS suites)
    add_test(NAME Tools.${suite} COMMAND Python3::Interpreter -B -m unittest -v ${module}.${suite}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(Tools.${suite} PROPERTIES ENVIRONMENT "${facts}" SKIP_REGULAR_EXPRESSION "OK \\(skipped="
                         TIMEOUT 300)
  endforeach()
endforeach()

# This test needs the wheels that ./dev test installs.
add_test(NAME Tools.Peers COMMAND ${opx_venv}/bin/python -B -m unittest -v peers_test.Peers
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(Tools.Peers PROPERTIES ENVIRONMENT "${facts};PROJECT_DLPACK_BRIDGE=$<TARGET_FILE:opx_dlpack_bridge>"
                     TIMEOUT 300)
if(NOT opx_arrow_library)
  set_tests_properties(Tools.Peers PROPERTIES DISABLED ON)
endif()
