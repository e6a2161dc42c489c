opx_add_test_program(opx_adapter_tests opx::opx fmt::fmt Eigen3::Eigen ${opx_arrow_library} ${CMAKE_DL_LIBS})
target_include_directories(opx_adapter_tests SYSTEM PRIVATE ${OPX_DLPACK_INCLUDE_DIR} ${opx_arrow_include})
opx_run_on_fake_cuda(opx_adapter_tests)

# tests/tools/peers_test.py loads this module to exchange tensors with NumPy.
if(NOT OPX_SANITIZE)
  add_library(opx_dlpack_bridge MODULE bridge/dlpack_bridge.cpp)
  target_include_directories(opx_dlpack_bridge SYSTEM PRIVATE ${OPX_DLPACK_INCLUDE_DIR})
  target_link_libraries(opx_dlpack_bridge PRIVATE opx::opx opx_warnings)
  target_compile_options(opx_dlpack_bridge PRIVATE -O0)
endif()
