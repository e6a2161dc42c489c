find_package(CLI11 REQUIRED)
include(CheckLinkerFlag)
include(GNUInstallDirs)

# The preload goes into other people's programs, so it links neither libopx nor a BLAS.
file(GLOB preload_sources CONFIGURE_DEPENDS preload/*.cpp)
add_library(opx_preload MODULE ${preload_sources})
target_link_libraries(opx_preload PRIVATE opx_common nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS}
                      opx_warnings)
# The sizes of a call that BLAS will refuse may be anything, so products wrap. -O2 compiles faster than -O3.
target_compile_options(opx_preload PRIVATE -fwrapv -ftls-model=initial-exec -fno-optimize-sibling-calls
                       $<$<NOT:$<CONFIG:Debug>>:-O2 -ftree-vectorize -fno-tree-slp-vectorize>)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/preload/exports.map)
target_link_options(opx_preload PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined LINKER:--gc-sections)
set_target_properties(opx_preload PROPERTIES CXX_VISIBILITY_PRESET hidden LINK_DEPENDS ${exports})
# A program may bring a newer libstdc++, which one that was loaded before it would shut out.
check_linker_flag(CXX -static-libstdc++ OPX_HAS_STATIC_LIBSTDCXX)
if(OPX_HAS_STATIC_LIBSTDCXX)
  target_link_options(opx_preload PRIVATE -static-libstdc++)
endif()

file(GLOB command_sources CONFIGURE_DEPENDS command/*.cpp)
add_executable(opx_command ${command_sources} ../support/process/source_places.cpp)
add_dependencies(opx_command opx_preload)
target_link_libraries(opx_command PRIVATE opx::opx opx_common CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
                      ${OPX_DW_LIBRARY} Threads::Threads opx_warnings)
target_include_directories(opx_command SYSTEM PRIVATE ${OPX_DW_INCLUDE_DIR})
# The command only waits for libopx and its child, and optimising CLI11 triples its compile time.
target_compile_options(opx_command PRIVATE -O0)
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(opx_command PRIVATE OPX_VERSION="${PROJECT_VERSION}"
  OPX_PRELOAD_NAME="$<TARGET_FILE_NAME:opx_preload>" OPX_PRELOAD_FOLDER="${libraries}/opx")
set_target_properties(opx_command PROPERTIES OUTPUT_NAME opx INSTALL_RPATH $ORIGIN/${libraries})
# The command writes its own man page and completions, so a cross-compiled one is installed without them.
if(NOT CMAKE_CROSSCOMPILING)
  foreach(kind man bash zsh)
    add_custom_command(TARGET opx_command POST_BUILD
                       COMMAND opx_command generate ${kind} > $<TARGET_FILE:opx_command>.${kind})
  endforeach()
endif()

foreach(target opx_preload opx_command)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  opx_compile_in_batches(${target})
endforeach()
