# The back ends are hidden in libopx, so these tests link the library's objects. A sanitizer has no view of NVRTC.
if(NOT opx_has_cuda OR OPX_SANITIZE)
  return()
endif()

find_library(OPX_NVRTC_LIBRARY NAMES nvrtc libnvrtc.so.13 libnvrtc.so.12 REQUIRED
             HINTS ${OPX_CUDA_INCLUDE_DIR}/../lib64 ${OPX_CUDA_INCLUDE_DIR}/../lib)
opx_add_test_program(opx_internal_tests opx_objects)
target_compile_definitions(opx_internal_tests PRIVATE OPX_NVRTC_LIBRARY="${OPX_NVRTC_LIBRARY}")

# The tests' names are known only when ctest runs.
set(script ${CMAKE_CURRENT_BINARY_DIR}/labels.cmake)
file(WRITE ${script} [[
list(FILTER opx_internal_tests_TESTS INCLUDE REGEX sm_80)
foreach(test IN LISTS opx_internal_tests_TESTS)
  set_tests_properties(${test} PROPERTIES LABELS rare)
endforeach()
]])
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script})
