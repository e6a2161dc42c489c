# benchmark.py loads this into Python, beside PyTorch and CuPy.
add_library(opx_gpu_bench MODULE opx_calls.cpp)
target_link_libraries(opx_gpu_bench PRIVATE opx::opx opx_warnings)
target_include_directories(opx_gpu_bench PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(opx_gpu_bench PRIVATE OPX_VERSION="${PROJECT_VERSION}")
set_target_properties(opx_gpu_bench PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
