# libFuzzer is clang's. `./dev fuzz` builds and runs these.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  return()
endif()

add_library(opx_fuzz_targets OBJECT EXCLUDE_FROM_ALL targets.cpp)
target_link_libraries(opx_fuzz_targets PUBLIC opx::opx PRIVATE opx_warnings)
add_executable(opx_fuzz EXCLUDE_FROM_ALL)
target_link_libraries(opx_fuzz PRIVATE opx_fuzz_targets)
target_link_options(opx_fuzz PRIVATE -fsanitize=fuzzer)
