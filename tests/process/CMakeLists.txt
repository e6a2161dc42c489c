# The tests look for these beside their own program.
add_executable(opx_test_host host/main.cpp host/gpu_steps.cpp)
target_link_libraries(opx_test_host PRIVATE opx::opx opx_warnings OpenMP::OpenMP_CXX Threads::Threads)
target_compile_options(opx_test_host PRIVATE -O0)
opx_compile_in_batches(opx_test_host)
add_executable(opx_test_outliers ${PROJECT_SOURCE_DIR}/examples/outliers.cpp)
target_link_libraries(opx_test_outliers PRIVATE opx::opx)

opx_add_test_program(opx_process_tests opx::opx nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
opx_run_on_stand_in(opx_process_tests)
add_dependencies(opx_process_tests opx_test_host opx_test_outliers)

# TSan runs only the Concurrent suites.
if(OPX_SANITIZE MATCHES thread)
  get_target_property(sources opx_process_tests SOURCES)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} concurrent_tests REGEX "\\(Concurrent")
    if(source MATCHES "_test\\.cpp$" AND NOT concurrent_tests)
      list(REMOVE_ITEM sources ${source})
    endif()
  endforeach()
  set_target_properties(opx_process_tests PROPERTIES SOURCES "${sources}")
endif()

# A sanitizer has its own malloc.
if(NOT OPX_SANITIZE)
  add_library(opx_test_allocations OBJECT allocations/count.cpp)
  target_link_libraries(opx_test_allocations PRIVATE opx_warnings)
  target_compile_features(opx_test_allocations PRIVATE cxx_std_20)
  target_link_libraries(opx_process_tests PRIVATE opx_test_allocations)
endif()

if(opx_has_cuda)
  add_library(opx_test_nvtx MODULE host/nvtx_listener.cpp)
  target_link_libraries(opx_test_nvtx PRIVATE opx_cuda_headers opx_warnings)
  add_dependencies(opx_process_tests opx_test_nvtx)
endif()
