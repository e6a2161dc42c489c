option(OPX_BUILD_EXAMPLES "Build the examples, even without the tests" OFF)
option(OPX_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(OPX_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(OPX_WERROR "Treat compiler warnings as errors" OFF)
option(OPX_BASELINE_ONLY "Compile the kernels for the compiler's own instruction set alone" OFF)
set(OPX_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined or thread")

add_library(opx_warnings INTERFACE)
target_compile_options(opx_warnings INTERFACE -Wall -Wextra -Wpedantic $<$<BOOL:${OPX_WERROR}>:-Werror>)

if(OPX_SANITIZE)
  add_compile_options(-fsanitize=${OPX_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${OPX_SANITIZE})
endif()
