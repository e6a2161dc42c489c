option(OPX_BUILD_EXAMPLES "Build the examples, even without the tests" OFF)
option(OPX_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(OPX_CUDA "Build the CUDA back end, if the toolkit's headers are found" ON)
option(OPX_MPI "Build opx::mpi, which needs MPI" OFF)
option(OPX_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(OPX_WERROR "Treat compiler warnings as errors" OFF)
option(OPX_BASELINE_ONLY "Compile the kernels for the compiler's own instruction set alone" OFF)
option(OPX_BATCH "Compile each folder's files together, which is several times faster" ON)
set(OPX_PLAIN_BUILD "" CACHE PATH "Under OPX_SANITIZE, a finished build without it whose compiled tests are reused")
set(OPX_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined or thread")

add_library(opx_warnings INTERFACE)
target_compile_options(opx_warnings INTERFACE -Wall -Wextra -Wpedantic $<$<BOOL:${OPX_WERROR}>:-Werror>)

if(OPX_SANITIZE)
  add_compile_options(-fsanitize=${OPX_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${OPX_SANITIZE})
endif()

# gold misnumbers a shared library's file-local symbols if they are thread-local in more than one model, as
# opx's are. Each variable then gets its neighbour's address.
get_directory_property(opx_link_options LINK_OPTIONS)
if("${CMAKE_CXX_FLAGS} ${CMAKE_SHARED_LINKER_FLAGS} ${opx_link_options}" MATCHES "-fuse-ld=gold"
   OR CMAKE_LINKER_TYPE STREQUAL "GOLD")
  message(STATUS "opx: linking with GNU ld, since gold would misplace opx's thread-local variables")
  set(CMAKE_LINKER_TYPE BFD)
  add_link_options(-fuse-ld=bfd)
endif()
