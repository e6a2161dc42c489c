add_executable(opx_test_host host/main.cpp)
target_link_libraries(opx_test_host PRIVATE opx::opx opx_warnings OpenMP::OpenMP_CXX Threads::Threads)
target_compile_options(opx_test_host PRIVATE -O1)

opx_add_test_program(opx_process_tests opx::opx nlohmann_json::nlohmann_json Threads::Threads)
target_compile_definitions(opx_process_tests PRIVATE OPX_TEST_HOST="$<TARGET_FILE:opx_test_host>")
add_dependencies(opx_process_tests opx_test_host)
