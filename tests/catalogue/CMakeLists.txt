opx_add_test_program(opx_catalogue_tests opx::opx opx_highway Threads::Threads ${CMAKE_DL_LIBS})
opx_run_on_stand_in(opx_catalogue_tests)

target_sources(opx_catalogue_tests PRIVATE ../ops/support/numbers.cpp ../ops/support/view.cpp)

# For `./dev accuracy`, which needs the formulas optimised. The lint has their commands from the program above.
add_executable(opx_accuracy EXCLUDE_FROM_ALL accuracy/main.cpp elementwise_references.cpp float_formulas.cpp
               plain_formulas.cpp sweep.cpp ulp_survey.cpp ../ops/support/numbers.cpp ../ops/support/view.cpp)
target_link_libraries(opx_accuracy PRIVATE opx::opx GTest::gtest OpenMP::OpenMP_CXX opx_warnings)
target_include_directories(opx_accuracy PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(opx_accuracy PRIVATE -O2)
set_target_properties(opx_accuracy PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
