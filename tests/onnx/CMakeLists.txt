# For `./dev onnx`.
add_executable(opx_run_op EXCLUDE_FROM_ALL run_op.cpp)
target_link_libraries(opx_run_op PRIVATE opx::opx opx_warnings)
