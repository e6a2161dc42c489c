if(NOT opx_has_cuda)
  return()
endif()

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
get_filename_component(toolkit ${OPX_CUDA_INCLUDE_DIR} DIRECTORY)
set(tables runtime/libraries/driver.hpp runtime/libraries/nvrtc.hpp runtime/libraries/cublas.hpp linalg/blas_driver.cpp
           runtime/libraries/cusolver.hpp)
set(libraries libcuda libnvrtc libcublas libcublas libcusolver)
foreach(file library IN ZIP_LISTS tables libraries)
  get_filename_component(table ${file} NAME_WE)
  add_test(NAME RealSymbols.${table}
           COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/symbols.py ${PROJECT_SOURCE_DIR}/backends/cuda/${file}
                   ${library} ${toolkit}/lib64 ${toolkit}/lib ${toolkit}/lib64/stubs ${toolkit}/lib/stubs)
  set_tests_properties(RealSymbols.${table} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

if(NOT OPX_SANITIZE)
  add_library(opx_kernel_source OBJECT lint/kernel_source.cpp)
  target_include_directories(opx_kernel_source PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/tests ${PROJECT_BINARY_DIR})
  target_link_libraries(opx_kernel_source PRIVATE opx_warnings)
  target_compile_features(opx_kernel_source PRIVATE cxx_std_20)
  target_compile_options(opx_kernel_source PRIVATE -O0 -Wno-unknown-pragmas)
endif()

if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  message(STATUS "opx: the fake CUDA is left out, since it runs only on x86-64")
  return()
endif()

if(OPX_PLAIN_BUILD)
  add_library(opx_fake_cuda SHARED IMPORTED GLOBAL)
  set_target_properties(opx_fake_cuda PROPERTIES IMPORTED_LOCATION ${OPX_PLAIN_BUILD}/fake_cuda/libopx_fake_cuda.so)
else()
  add_subdirectory(library)
  opx_compile_in_batches(opx_fake_cuda)
endif()

opx_add_test_program(opx_fake_cuda_tests opx::opx opx_fake_cuda opx_cuda_headers Threads::Threads)
target_compile_definitions(opx_fake_cuda_tests PRIVATE OPX_TOOLKIT_DIR="${toolkit}"
                           OPX_FAKE_CUDA_DIR="${opx_fake_cuda_build}/fake_cuda")
opx_run_on_fake_cuda(opx_fake_cuda_tests)
