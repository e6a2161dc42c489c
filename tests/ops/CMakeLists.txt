# The sweep needs the references of linalg too.
opx_add_test_program(opx_op_tests opx_test_references opx_highway nlohmann_json::nlohmann_json Threads::Threads
                     ${CMAKE_DL_LIBS} ALSO_FROM ${PROJECT_SOURCE_DIR}/tests/linalg)
opx_run_on_fake_cuda(opx_op_tests)

# `./dev accuracy` builds and runs this.
add_executable(opx_accuracy EXCLUDE_FROM_ALL accuracy/main.cpp)
target_link_libraries(opx_accuracy PRIVATE opx_test_references opx_warnings OpenMP::OpenMP_CXX)
