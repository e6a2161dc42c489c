find_package(benchmark REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)

# Eigen picks its instructions when it is compiled, so it gets this machine's, in files that don't include opx.
add_library(opx_bench_native OBJECT eigen_kalman.cpp eigen_kernels.cpp limits.cpp)
add_library(opx_sweep_native OBJECT sweep/eigen_arrays.cpp sweep/eigen_matrices.cpp)
foreach(target opx_bench_native opx_sweep_native)
  target_link_libraries(${target} PRIVATE Eigen3::Eigen OpenMP::OpenMP_CXX)
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_compile_options(${target} PRIVATE -O3 -march=native)
  target_compile_definitions(${target} PRIVATE NDEBUG)
endforeach()
target_link_libraries(opx_bench_native PRIVATE benchmark::benchmark hwy::hwy)
# Highway 1.0 refuses a machine's own AVX-512 extensions unless it is asked for them.
target_compile_definitions(opx_bench_native PRIVATE HWY_WANT_AVX3_DL)
# With its functions hidden, Eigen inlines in a shared library as it does in a program.
set_target_properties(opx_sweep_native PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

add_executable(opx_bench child.cpp contenders.cpp jobs.cpp layouts.cpp main.cpp markdown_reporter.cpp models.cpp
               peer.cpp plain_models.cpp programs.cpp race.cpp rows.cpp)
target_link_libraries(opx_bench PRIVATE opx::opx opx_bench_native benchmark::benchmark fmt::fmt
                      nlohmann_json::nlohmann_json opx_warnings)
target_compile_definitions(opx_bench PRIVATE OPX_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
opx_compile_in_batches(opx_bench)

add_executable(opx_advice_bench advice/advice.cpp)
target_link_libraries(opx_advice_bench PRIVATE opx::opx fmt::fmt nlohmann_json::nlohmann_json opx_warnings)

add_executable(opx_profiler_cost advice/cost.cpp)
target_link_libraries(opx_profiler_cost PRIVATE opx::opx fmt::fmt opx_warnings)

add_executable(opx_time_load files/time_load.cpp)
target_link_libraries(opx_time_load PRIVATE opx::opx opx_warnings)

add_executable(opx_blas_calls preload/calls.cpp)
target_include_directories(opx_blas_calls SYSTEM PRIVATE ${OPX_OPENBLAS_INCLUDE_DIR} ${OPX_LAPACKE_INCLUDE_DIR})
target_link_libraries(opx_blas_calls PRIVATE ${OPX_OPENBLAS_LIBRARY} ${OPX_LAPACKE_LIBRARY} opx_warnings)
target_compile_features(opx_blas_calls PRIVATE cxx_std_20)

add_executable(opx_shadow_cost shadow/cost.cpp)
target_link_libraries(opx_shadow_cost PRIVATE opx::opx opx_warnings)
target_include_directories(opx_shadow_cost PRIVATE ${PROJECT_SOURCE_DIR})

# sweep.py loads this into Python, so that all contenders work on the same memory.
add_library(opx_sweep MODULE sweep/entry_points.cpp sweep/opx_calls.cpp)
target_link_libraries(opx_sweep PRIVATE opx::opx opx_sweep_native nlohmann_json::nlohmann_json opx_warnings)
set_target_properties(opx_sweep PROPERTIES VISIBILITY_INLINES_HIDDEN ON)

if(TARGET opx::mpi)
  add_executable(opx_mpi_bench mpi/scaling.cpp)
  target_link_libraries(opx_mpi_bench PRIVATE opx::mpi fmt::fmt opx_warnings)
endif()

add_subdirectory(gpu)
