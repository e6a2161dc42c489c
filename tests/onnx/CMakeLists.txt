# `./dev onnx` runs each op of ONNX's test suite through this program.
add_executable(opx_run_op EXCLUDE_FROM_ALL run_op.cpp)
target_link_libraries(opx_run_op PRIVATE opx::opx opx_warnings)
