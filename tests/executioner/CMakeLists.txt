opx_add_test_program(opx_executioner_tests opx_test_references opx_highway nlohmann_json::nlohmann_json
                     Threads::Threads)
opx_run_on_fake_cuda(opx_executioner_tests)
