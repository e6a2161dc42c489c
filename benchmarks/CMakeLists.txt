find_package(benchmark REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

# Eigen picks its instructions when it is compiled, so it gets this machine's, in a file of its own.
add_library(opx_bench_eigen OBJECT eigen_kernels.cpp)
target_link_libraries(opx_bench_eigen PRIVATE Eigen3::Eigen)
target_compile_features(opx_bench_eigen PRIVATE cxx_std_20)
target_compile_options(opx_bench_eigen PRIVATE -O3 -march=native)
target_compile_definitions(opx_bench_eigen PRIVATE NDEBUG)

add_executable(opx_bench contenders.cpp layouts.cpp main.cpp markdown_reporter.cpp numpy_worker.cpp problem.cpp
               race.cpp rows.cpp)
target_link_libraries(opx_bench PRIVATE opx::opx opx_bench_eigen benchmark::benchmark fmt::fmt
                      nlohmann_json::nlohmann_json opx_warnings)
target_compile_definitions(opx_bench PRIVATE OPX_VERSION="${PROJECT_VERSION}"
                           OPX_NUMPY_WORKER="${CMAKE_CURRENT_SOURCE_DIR}/numpy_worker.py")

add_executable(opx_time_load files/time_load.cpp)
target_link_libraries(opx_time_load PRIVATE opx::opx opx_warnings)

add_subdirectory(gpu)
