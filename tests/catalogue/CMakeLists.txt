opx_add_test_program(opx_catalogue_tests opx::opx opx_highway Threads::Threads ${CMAKE_DL_LIBS})
opx_run_on_stand_in(opx_catalogue_tests)

target_sources(opx_catalogue_tests PRIVATE ../ops/support/numbers.cpp ../ops/support/view.cpp)
