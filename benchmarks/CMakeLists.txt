find_package(benchmark REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

# Eigen picks its instructions when it is compiled, so it gets this machine's, in files that don't include opx.
add_library(opx_bench_native OBJECT eigen_kernels.cpp limits.cpp)
target_link_libraries(opx_bench_native PRIVATE Eigen3::Eigen OpenMP::OpenMP_CXX benchmark::benchmark hwy::hwy)
target_compile_features(opx_bench_native PRIVATE cxx_std_20)
target_compile_options(opx_bench_native PRIVATE -O3 -march=native)
# Highway 1.0 refuses a machine's own AVX-512 extensions unless it is asked for them.
target_compile_definitions(opx_bench_native PRIVATE NDEBUG HWY_WANT_AVX3_DL)

add_executable(opx_bench child.cpp contenders.cpp jobs.cpp layouts.cpp main.cpp markdown_reporter.cpp peer.cpp
               race.cpp rows.cpp)
target_link_libraries(opx_bench PRIVATE opx::opx opx_bench_native benchmark::benchmark fmt::fmt
                      nlohmann_json::nlohmann_json opx_warnings)
target_compile_definitions(opx_bench PRIVATE OPX_PEER_WORKER="${CMAKE_CURRENT_SOURCE_DIR}/peers/worker.py")
opx_compile_in_batches(opx_bench)

add_executable(opx_time_load files/time_load.cpp)
target_link_libraries(opx_time_load PRIVATE opx::opx opx_warnings)

# sweep.py loads this into Python, so that opx and NumPy work on the same memory.
add_library(opx_sweep MODULE sweep/opx_case.cpp)
target_link_libraries(opx_sweep PRIVATE opx::opx nlohmann_json::nlohmann_json opx_warnings)

if(TARGET opx::mpi)
  add_executable(opx_mpi_bench mpi/scaling.cpp)
  target_link_libraries(opx_mpi_bench PRIVATE opx::mpi fmt::fmt opx_warnings)
endif()

add_subdirectory(gpu)
