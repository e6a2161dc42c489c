if(OPX_SANITIZE)
  return()
endif()

# The library doesn't export the schema.
opx_add_helper_program(opx_op_pages op_pages.cpp report_keys.cpp ${PROJECT_SOURCE_DIR}/profiler/views/model/schema.cpp)
target_include_directories(opx_op_pages PRIVATE ${PROJECT_SOURCE_DIR})
add_test(NAME Docs.generated_pages_are_current COMMAND opx_op_pages ${PROJECT_SOURCE_DIR}/docs)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
add_test(NAME Docs.array_api_page_agrees_with_the_headers
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/array_api_test.py -v)
