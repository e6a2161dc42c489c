if(OPX_SANITIZE)
  return()
endif()

opx_add_helper_program(opx_op_pages op_pages.cpp)
add_test(NAME Docs.op_pages_agree_with_the_table COMMAND opx_op_pages ${PROJECT_SOURCE_DIR}/docs)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
add_test(NAME Docs.array_api_page_agrees_with_the_headers
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/array_api_test.py -v)
