opx_add_test_program(opx_io_tests opx::opx)
