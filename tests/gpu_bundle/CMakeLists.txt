# The bundle holds no instrumented program.
if(NOT opx_has_cuda OR OPX_SANITIZE)
  return()
endif()

if(NOT TARGET opx_gpu_bench)
  add_subdirectory(${PROJECT_SOURCE_DIR}/benchmarks/gpu benchmark EXCLUDE_FROM_ALL)
endif()

add_executable(opx_gpu_probe EXCLUDE_FROM_ALL probe.cpp)
target_link_libraries(opx_gpu_probe PRIVATE opx::opx opx_warnings)

# run_bundle.py runs those named opx_*_tests, which look for their helpers beside themselves.
set(targets opx_array_tests opx_backend_tests opx_executioner_tests opx_io_tests opx_op_tests opx_process_tests
            opx_profiler_tests opx_test_program opx_test_blas_program opx_test_outliers opx_test_nvtx opx_gpu_probe
            opx_gpu_bench)
list(TRANSFORM targets REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE programs)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
add_custom_target(gpu_bundle USES_TERMINAL VERBATIM
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/make_bundle.py
          --out ${PROJECT_SOURCE_DIR}/build/gpu-bundle ${programs})
add_dependencies(gpu_bundle ${targets})
add_dependencies(rare_tests ${targets})

list(JOIN programs ":" program_path)
foreach(suite Bundle Verdicts Benchmark)
  add_test(NAME GpuBundle.${suite} COMMAND Python3::Interpreter -B -m unittest -v bundle_test.${suite}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(GpuBundle.${suite} PROPERTIES ENVIRONMENT PROJECT_PROGRAMS=${program_path}
                       SKIP_REGULAR_EXPRESSION "OK \\(skipped=" TIMEOUT 600 LABELS rare)
endforeach()
set_tests_properties(GpuBundle.Benchmark PROPERTIES ENVIRONMENT_MODIFICATION "${opx_fake_cuda_environment}")
