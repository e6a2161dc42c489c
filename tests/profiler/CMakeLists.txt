opx_add_test_program(opx_view_tests opx::opx nlohmann_json::nlohmann_json)

# The browser is no part of what the sanitizers check.
if(OPX_SANITIZE)
  return()
endif()

add_executable(opx_render render/render.cpp)
target_link_libraries(opx_render PRIVATE opx::opx opx_warnings)
target_compile_options(opx_render PRIVATE -O0)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
# One test, so that the browser starts once.
add_test(NAME Page.works_in_chromium COMMAND Python3::Interpreter -B -m unittest -v page_test
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(Page.works_in_chromium PROPERTIES ENVIRONMENT RENDER=$<TARGET_FILE:opx_render>
                     SKIP_REGULAR_EXPRESSION "\\(skipped=" TIMEOUT 300)
