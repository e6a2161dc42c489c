opx_add_test_program(opx_catalogue_tests opx::opx opx_highway Threads::Threads ${CMAKE_DL_LIBS})
opx_run_on_stand_in(opx_catalogue_tests)

target_sources(opx_catalogue_tests PRIVATE ../ops/support/numbers.cpp ../ops/support/view.cpp)

# For `./dev accuracy`, which needs the formulas optimised. The lint has their commands from the program above.
add_library(opx_fast_formulas OBJECT EXCLUDE_FROM_ALL elementwise_references.cpp float_formulas.cpp
            plain_formulas.cpp sweep.cpp ulp_survey.cpp ../ops/support/numbers.cpp ../ops/support/view.cpp)
target_link_libraries(opx_fast_formulas PUBLIC opx::opx GTest::gtest opx_warnings)
target_include_directories(opx_fast_formulas PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(opx_fast_formulas PUBLIC -O2)
set_target_properties(opx_fast_formulas PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(opx_accuracy EXCLUDE_FROM_ALL accuracy/main.cpp)
target_link_libraries(opx_accuracy PRIVATE opx_fast_formulas OpenMP::OpenMP_CXX)
