opx_add_test_program(opx_profiler_tests opx_test_references nlohmann_json::nlohmann_json Threads::Threads)
opx_run_on_fake_cuda(opx_profiler_tests)

# The browser is no part of what the sanitizers check.
if(OPX_SANITIZE)
  return()
endif()

opx_add_helper_program(opx_render views/render/render.cpp)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
# One test, so that the browser starts once.
add_test(NAME Page.works_in_chromium COMMAND Python3::Interpreter -B -m unittest -v page_test
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/views)
set_tests_properties(Page.works_in_chromium PROPERTIES ENVIRONMENT RENDER=$<TARGET_FILE:opx_render>
                     SKIP_REGULAR_EXPRESSION "\\(skipped=" TIMEOUT 300)
