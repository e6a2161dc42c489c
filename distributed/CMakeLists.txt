set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

# This is a function, since the tests build it against a second MPI too.
function(opx_add_mpi_library name mpi)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/*.cpp)
  add_library(${name} SHARED ${sources})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC opx::opx ${mpi}
                        PRIVATE "$<BUILD_INTERFACE:fmt::fmt;nlohmann_json::nlohmann_json;opx_warnings>")
  target_compile_options(${name} PRIVATE -ffp-contract=off)
  # The library is never unloaded, since MPI and libopx keep pointers into it.
  target_link_options(${name} PRIVATE LINKER:-z,nodelete
                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON CXX_EXTENSIONS OFF
                        VERSION ${PROJECT_VERSION} SOVERSION ${opx_abi_version})
  opx_compile_in_batches(${name})
endfunction()

opx_add_mpi_library(opx_mpi MPI::MPI_CXX)
add_library(opx::mpi ALIAS opx_mpi)

if(NOT OPX_INSTALL)
  return()
endif()

# The library is a component and a package of its own, so that the core needs no MPI.
include(GNUInstallDirs)
set_target_properties(opx_mpi PROPERTIES EXPORT_NAME mpi INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
set(component COMPONENT mpi EXCLUDE_FROM_ALL)
set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/opx_mpi)
install(TARGETS opx_mpi EXPORT opx_mpi LIBRARY ${component})
install(EXPORT opx_mpi NAMESPACE opx:: FILE opx_mpiTargets.cmake DESTINATION ${folder} ${component})
install(FILES ${PROJECT_SOURCE_DIR}/cmake/opx_mpiConfig.cmake DESTINATION ${folder} ${component})
configure_file(${PROJECT_SOURCE_DIR}/cmake/opx_mpi.pc.in opx_mpi.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/opx_mpi.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${component})
