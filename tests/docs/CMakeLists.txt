if(OPX_SANITIZE)
  return()
endif()

add_executable(opx_op_pages op_pages.cpp)
target_link_libraries(opx_op_pages PRIVATE opx::opx opx_warnings)
target_compile_options(opx_op_pages PRIVATE -O0)
add_test(NAME Docs.op_pages_agree_with_the_table COMMAND opx_op_pages ${PROJECT_SOURCE_DIR}/docs)
