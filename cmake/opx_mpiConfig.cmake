include(CMakeFindDependencyMacro)
find_dependency(opx HINTS ${CMAKE_CURRENT_LIST_DIR}/../opx)
# Open MPI's old C++ bindings don't compile cleanly.
option(MPI_CXX_SKIP_MPICXX "Leave out MPI's C++ bindings" ON)
find_dependency(MPI COMPONENTS CXX)
include(${CMAKE_CURRENT_LIST_DIR}/opx_mpiTargets.cmake)
