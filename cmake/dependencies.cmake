find_package(hwy 1.0.3 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(FastFloat REQUIRED)
find_package(ZLIB REQUIRED)

# Debian prefers the pthread build of OpenBLAS. The OpenMP one shares our team of threads, so its folder goes first.
set(openblas_suffixes ${CMAKE_LIBRARY_ARCHITECTURE}/openblas-openmp openblas-openmp openblas)
find_library(OPX_OPENBLAS_LIBRARY NAMES openblaso openblas PATH_SUFFIXES ${openblas_suffixes} REQUIRED)
find_path(OPX_OPENBLAS_INCLUDE_DIR openblas_config.h PATH_SUFFIXES ${openblas_suffixes} REQUIRED)
find_library(OPX_LAPACKE_LIBRARY lapacke REQUIRED)
find_path(OPX_LAPACKE_INCLUDE_DIR lapacke.h PATH_SUFFIXES ${openblas_suffixes} REQUIRED)
find_library(OPX_SLEEF_LIBRARY sleef REQUIRED)
find_library(OPX_DW_LIBRARY dw REQUIRED)
find_path(OPX_DW_INCLUDE_DIR elfutils/libdwfl.h REQUIRED)
find_library(OPX_CSV_LIBRARY csv REQUIRED)
find_path(OPX_CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(OPX_ZSTD_LIBRARY zstd REQUIRED)
find_path(OPX_ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(OPX_ZIP_LIBRARY zip REQUIRED)
find_path(OPX_ZIP_INCLUDE_DIR zip.h REQUIRED)
find_path(OPX_PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(OPX_UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)

# Kernels are compiled only for AVX-512, AVX2 and the baseline, or NEON, since each target costs build time.
add_library(opx_highway INTERFACE)
target_link_libraries(opx_highway INTERFACE hwy::hwy)
if(OPX_BASELINE_ONLY)
  target_compile_definitions(opx_highway INTERFACE HWY_COMPILE_ONLY_STATIC)
else()
  target_compile_definitions(opx_highway INTERFACE
    "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
endif()

add_library(opx_dependencies INTERFACE)
target_include_directories(opx_dependencies SYSTEM INTERFACE
  ${OPX_OPENBLAS_INCLUDE_DIR} ${OPX_LAPACKE_INCLUDE_DIR} ${OPX_CSV_INCLUDE_DIR} ${OPX_DW_INCLUDE_DIR}
  ${OPX_ZSTD_INCLUDE_DIR} ${OPX_ZIP_INCLUDE_DIR} ${OPX_PROTOZERO_INCLUDE_DIR} ${OPX_UTFCPP_INCLUDE_DIR})
# OpenBLAS comes before LAPACKE, so that LAPACKE reaches this OpenBLAS and not the system's default LAPACK.
target_link_libraries(opx_dependencies INTERFACE
  ${OPX_OPENBLAS_LIBRARY} ${OPX_LAPACKE_LIBRARY} ${OPX_SLEEF_LIBRARY} ${OPX_CSV_LIBRARY} ${OPX_DW_LIBRARY}
  opx_highway hwy::hwy_contrib OpenMP::OpenMP_CXX Threads::Threads fmt::fmt spdlog::spdlog nlohmann_json::nlohmann_json
  FastFloat::fast_float ZLIB::ZLIB ${OPX_ZSTD_LIBRARY} ${OPX_ZIP_LIBRARY})
