opx_add_test_program(opx_io_tests opx::opx nlohmann_json::nlohmann_json)
opx_run_on_stand_in(opx_io_tests)
