option(OPX_WERROR "Treat compiler warnings as errors" OFF)
option(OPX_BASELINE_ONLY "Compile the kernels for the compiler's own instruction set alone" OFF)
set(OPX_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined or thread")

add_library(opx_warnings INTERFACE)
target_compile_options(opx_warnings INTERFACE -Wall -Wextra -Wpedantic $<$<BOOL:${OPX_WERROR}>:-Werror>)

if(OPX_SANITIZE)
  add_compile_options(-fsanitize=${OPX_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${OPX_SANITIZE})
endif()
