# Only the toolkit's headers are needed: its libraries are loaded at run time.
if(OPX_CUDA)
  find_path(OPX_CUDA_INCLUDE_DIR cudaTypedefs.h
            HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH
            PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES include)
endif()

set(opx_has_cuda ${OPX_CUDA})
foreach(header cudaTypedefs.h nvrtc.h cublas_v2.h cusolverDn.h nvtx3/nvToolsExt.h)
  if(opx_has_cuda AND NOT EXISTS ${OPX_CUDA_INCLUDE_DIR}/${header})
    message(STATUS "opx: the CUDA back end is left out, since the toolkit's ${header} wasn't found")
    set(opx_has_cuda OFF)
  endif()
endforeach()

add_library(opx_cuda_headers INTERFACE)
if(opx_has_cuda)
  target_include_directories(opx_cuda_headers SYSTEM INTERFACE ${OPX_CUDA_INCLUDE_DIR})
  target_link_libraries(opx_cuda_headers INTERFACE ${CMAKE_DL_LIBS})
endif()

function(opx_add_cuda_backend target)
  file(GLOB_RECURSE parts CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/backends/cuda/*.inc)
  set(text "\n#include \"backends/cuda/runtime/kernels/shared.inc\"\n")
  foreach(part IN LISTS parts)
    file(STRINGS ${PROJECT_SOURCE_DIR}/${part} has_device_code REGEX "^#ifdef OPX_DEVICE_CODE")
    if(has_device_code)
      string(APPEND text "#include \"${part}\"\n")
    endif()
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/cuda_kernels.inc CONTENT "${text}")

  # NVRTC is given the kernels as one text, so each file takes the place of its first #include.
  while(text MATCHES "\n(#include \"([^\"]*)\")")
    set(directive ${CMAKE_MATCH_1})
    set(part ${PROJECT_SOURCE_DIR}/${CMAKE_MATCH_2})
    file(READ ${part} contents)
    string(REPLACE "#pragma once" "" contents "${contents}")
    string(FIND "${text}" "${directive}" place)
    string(SUBSTRING "${text}" 0 ${place} before)
    string(SUBSTRING "${text}" ${place} -1 after)
    set(text "${before}${contents}${after}")
    list(APPEND done ${directive})
    foreach(earlier IN LISTS done)
      string(REPLACE "${earlier}" "" text "${text}")
    endforeach()
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${part})
  endwhile()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/cuda_source.inc @ONLY CONTENT @text@)
  set(embedded ${PROJECT_BINARY_DIR}/generated/cuda_source.cpp)
  file(CONFIGURE OUTPUT ${embedded} @ONLY CONTENT [[
#include "backends/cuda/runtime/compile/kernel_id.hpp"
const char* const opx::cuda::common_source = R"source(@text@)source";
]])
  set_source_files_properties(${embedded} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/backends/cuda/*.cpp)
  target_sources(${target} PRIVATE ${sources} ${embedded})
  target_compile_definitions(${target} PUBLIC OPX_HAS_CUDA)
endfunction()
