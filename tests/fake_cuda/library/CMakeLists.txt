set(folder ${PROJECT_BINARY_DIR}/fake_cuda)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(opx_fake_cuda SHARED ${sources})
target_link_libraries(opx_fake_cuda PRIVATE opx_cuda_headers opx_warnings Threads::Threads
                      ${OPX_OPENBLAS_LIBRARY} ${OPX_LAPACKE_LIBRARY} OpenMP::OpenMP_CXX)
target_include_directories(opx_fake_cuda SYSTEM PRIVATE ${OPX_OPENBLAS_INCLUDE_DIR} ${OPX_LAPACKE_INCLUDE_DIR})
target_include_directories(opx_fake_cuda PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_features(opx_fake_cuda PRIVATE cxx_std_20)
# The library switches stacks behind the sanitizers' backs. They still see its locks and copies, which are libc's.
target_compile_options(opx_fake_cuda PRIVATE -O2 -fno-sanitize=all -ffp-contract=off -fno-semantic-interposition)
target_link_options(opx_fake_cuda PRIVATE -fno-sanitize=all LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(opx_fake_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder}
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

# These names must stay links to one file, even in a copy, or each becomes a device of its own.
# The folder cuda12 has CUDA 12's names.
file(MAKE_DIRECTORY ${folder}/cuda12)
foreach(name libcuda.so.1 libnvrtc.so.13 libcublas.so.13 libcusolver.so.12)
  file(CREATE_LINK libopx_fake_cuda.so ${folder}/${name} SYMBOLIC)
endforeach()
foreach(name libcuda.so.1 libnvrtc.so.12 libcublas.so.12 libcusolver.so.11)
  file(CREATE_LINK ../libopx_fake_cuda.so ${folder}/cuda12/${name} SYMBOLIC)
endforeach()

# clang doesn't check the copy of a struct, which is how a kernel loads a vector.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(OPX_KERNEL_COMPILER ${CMAKE_CXX_COMPILER})
else()
  find_program(OPX_KERNEL_COMPILER g++ REQUIRED)
endif()

# Kernels are compiled with these flags. The sanitizers' instrumentation reports each access to accesses.cpp.
set(flags -std=c++20 -O1 -pipe -w -shared -fPIC -nostdinc -nostdlib -fno-plt -fvisibility=hidden -fno-exceptions
    -fno-rtti -fno-asynchronous-unwind-tables -fno-stack-protector -ffp-contract=off -fno-math-errno
    -fno-strict-aliasing -fno-gnu-unique -fsanitize=kernel-address,alignment,bounds
    -fno-sanitize-recover=alignment,bounds)
# A kernel spends its time in those reports, so these passes of -O1 would slow its compile for nothing.
foreach(pass tree-loop-optimize tree-dominator-opts thread-jumps tree-pta tree-ch tree-slsr tree-reassoc tree-sink
        tree-bit-ccp ipa-modref ipa-pure-const dse forward-propagate move-loop-invariants if-conversion
        if-conversion2 shrink-wrap cprop-registers)
  list(APPEND flags -fno-${pass})
endforeach()

# A third of each compile would go on the text that all kernels share, so it is precompiled.
set(prelude ${CMAKE_CURRENT_SOURCE_DIR}/prelude.hpp)
set(common_source ${PROJECT_BINARY_DIR}/generated/cuda_source.inc)
set(precompiled ${folder}/precompiled.hpp)
file(CONFIGURE OUTPUT ${precompiled} CONTENT "#include \"${prelude}\"\n#include \"${common_source}\"\n")
add_custom_command(OUTPUT ${precompiled}.gch COMMAND ${OPX_KERNEL_COMPILER} ${flags} -c ${precompiled} VERBATIM
                   DEPENDS ${prelude} kernel_interface.hpp ${common_source})
target_sources(opx_fake_cuda PRIVATE ${precompiled}.gch)

list(APPEND flags -fno-use-linker-plugin)
foreach(size 1 2 4 8 16 N)
  list(APPEND flags -Wl,--wrap=__asan_load${size}_noabort,--wrap=__asan_store${size}_noabort)
endforeach()
foreach(handler asan_handle_no_return ubsan_handle_type_mismatch_v1_abort ubsan_handle_out_of_bounds_abort)
  list(APPEND flags -Wl,--wrap=__${handler})
endforeach()
list(JOIN flags " " flags)
set(kernel_command "'${OPX_KERNEL_COMPILER}' ${flags} -Wl,--no-as-needed '${folder}/libopx_fake_cuda.so'")

set(kernel_fingerprint "${OPX_KERNEL_COMPILER} ${CMAKE_CXX_COMPILER_VERSION} ${flags}")
foreach(input image.hpp kernel_interface.hpp nvrtc.cpp prelude.hpp)
  file(READ ${input} content)
  string(SHA256 kernel_fingerprint "${kernel_fingerprint}${content}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${input})
endforeach()
configure_file(kernel_command.hpp.in kernel_command.hpp @ONLY)
