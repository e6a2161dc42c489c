# Only `./dev large` runs this program, since it takes too much memory for the usual tests.
add_executable(opx_large_tests EXCLUDE_FROM_ALL large_test.cpp)
target_link_libraries(opx_large_tests PRIVATE opx::opx GTest::gtest_main opx_warnings)
