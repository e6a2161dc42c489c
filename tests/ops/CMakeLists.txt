opx_add_test_program(opx_op_tests opx::opx opx_highway Threads::Threads)
opx_run_on_stand_in(opx_op_tests)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
target_sources(opx_op_tests PRIVATE ${support_sources})
# These sweep millions of elements.
target_compile_options(opx_op_tests PRIVATE -O1)
