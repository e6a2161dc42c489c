opx_add_test_program(opx_backend_tests opx_test_references opx_highway nlohmann_json::nlohmann_json Threads::Threads
                     ${CMAKE_DL_LIBS})
opx_run_on_fake_cuda(opx_backend_tests)
# These tests go through millions of elements.
target_compile_options(opx_backend_tests PRIVATE -O1)
