if(NOT TARGET opx::mpi OR OPX_SANITIZE MATCHES thread)
  return()
endif()

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
# Open MPI's launcher refuses root and more ranks than cores. Both libraries leak.
set(environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_mpi_yield_when_idle=1 OPX_THREADS=1
    ASAN_OPTIONS=detect_leaks=0 PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/project
    PROJECT_BUILD=${PROJECT_BINARY_DIR} PROJECT_CMAKE=${CMAKE_COMMAND})

function(opx_add_mpi_tests flavour library launcher)
  add_executable(opx_${flavour}_tests main.cpp ops_test.cpp reduction_range_test.cpp faults_test.cpp gradient_test.cpp
                 life_test.cpp row_by_row_test.cpp scatter_add_test.cpp)
  add_executable(opx_${flavour}_scenarios scenarios.cpp)
  foreach(program tests scenarios)
    target_link_libraries(opx_${flavour}_${program} PRIVATE ${library} opx_warnings)
    target_compile_options(opx_${flavour}_${program} PRIVATE -O0 -fno-sanitize=all)
  endforeach()
  target_link_libraries(opx_${flavour}_tests PRIVATE GTest::gtest GTest::gmock)
  target_include_directories(opx_${flavour}_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  opx_compile_in_batches(opx_${flavour}_tests)
  foreach(ranks IN LISTS ARGN)
    add_test(NAME Mpi.${flavour}.on_${ranks}_ranks COMMAND ${launcher} -n ${ranks} $<TARGET_FILE:opx_${flavour}_tests>)
    set_tests_properties(Mpi.${flavour}.on_${ranks}_ranks PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 600 PROCESSORS 2)
  endforeach()
  if(OPX_SANITIZE)
    return()
  endif()
  add_executable(opx_${flavour}_outliers ${PROJECT_SOURCE_DIR}/examples/mpi/outliers.cpp)
  target_link_libraries(opx_${flavour}_outliers PRIVATE ${library})
  add_test(NAME Mpi.${flavour}.jobs COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/jobs_test.py -v)
  set_tests_properties(Mpi.${flavour}.jobs PROPERTIES TIMEOUT 600 PROCESSORS 2 ENVIRONMENT
    "${environment};PROJECT_LAUNCHER=${launcher};PROJECT_PROGRAMS=${CMAKE_CURRENT_BINARY_DIR}/opx_${flavour}_")
endfunction()

if(OPX_SANITIZE)
  opx_add_mpi_tests(mpi opx::mpi ${MPIEXEC_EXECUTABLE} 3)
  return()
endif()
opx_add_mpi_tests(mpi opx::mpi ${MPIEXEC_EXECUTABLE} 1 2 3 4)

if(opx_has_fake_cuda)
  add_test(NAME Mpi.mpi.on_gpus COMMAND ${MPIEXEC_EXECUTABLE} -n 3 $<TARGET_FILE:opx_mpi_scenarios> gpus)
  set_tests_properties(Mpi.mpi.on_gpus PROPERTIES ENVIRONMENT "${environment};OPX_FAKE_CUDA_DEVICES=2" TIMEOUT 600
                       ENVIRONMENT_MODIFICATION "${opx_fake_cuda_environment}" PROCESSORS 2)
endif()

# The tests also run on Debian's MPICH, if it is installed beside the default MPI.
find_program(OPX_MPICH_LAUNCHER mpiexec.mpich)
find_library(OPX_MPICH_LIBRARY mpich)
find_path(OPX_MPICH_INCLUDE_DIR mpi.h PATHS /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}/mpich NO_DEFAULT_PATH)
if(OPX_MPICH_LAUNCHER AND OPX_MPICH_LIBRARY AND OPX_MPICH_INCLUDE_DIR)
  add_library(opx_mpich INTERFACE)
  target_include_directories(opx_mpich SYSTEM INTERFACE ${OPX_MPICH_INCLUDE_DIR})
  target_compile_definitions(opx_mpich INTERFACE MPICH_SKIP_MPICXX)
  target_link_libraries(opx_mpich INTERFACE ${OPX_MPICH_LIBRARY})
  opx_add_mpi_library(opx_mpi_on_mpich opx_mpich)
  target_compile_options(opx_mpi_on_mpich PRIVATE -O0)
  opx_add_mpi_tests(mpich opx_mpi_on_mpich ${OPX_MPICH_LAUNCHER} 2 3)
  set(targets opx_mpi_on_mpich opx_mpich_tests opx_mpich_scenarios opx_mpich_outliers)
  # clang-tidy needn't see the same files again.
  set_target_properties(${targets} PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(rare_tests ${targets})
  set_tests_properties(Mpi.mpich.on_2_ranks Mpi.mpich.on_3_ranks Mpi.mpich.jobs PROPERTIES LABELS rare)
else()
  add_test(NAME Mpi.mpich COMMAND ${CMAKE_COMMAND} -E echo "MPICH isn't installed")
  set_tests_properties(Mpi.mpich PROPERTIES SKIP_REGULAR_EXPRESSION "isn't installed")
endif()
