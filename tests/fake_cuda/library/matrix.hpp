#pragma once

// The fake cuBLAS and cuSOLVER share these handles, and column-major matrices in device memory.

#include <cublas_v2.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <set>

#include "entry.hpp"
#include "kernel_interface.hpp"
#include "libraries.hpp"
#include "memory.hpp"

namespace fake_cuda {

/// A handle belongs to the context that was current when it was made.
template <class Handle>
class Handles {
 public:
  Handle* create() {
    Context& context = current_context();
    require_reserve(context);
    return *all_.insert(new Handle{.context = &context}).first;
  }

  Handle& find(Handle* handle) const {
    require(all_.contains(handle), CUDA_ERROR_NOT_INITIALIZED, "not a handle");
    require(handle->context == &current_context(), CUDA_ERROR_INVALID_CONTEXT,
            "the handle is another context's");
    return *handle;
  }

 private:
  std::set<Handle*> all_;
};

/// Every dtype is computed in this, and rounded once, as it is stored.
using Number = std::complex<double>;
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

constexpr bool is_complex(cudaDataType type) { return type == CUDA_C_32F || type == CUDA_C_64F; }
constexpr cudaDataType part_of(cudaDataType type) {
  return type == CUDA_C_32F ? CUDA_R_32F : type == CUDA_C_64F ? CUDA_R_64F : type;
}

constexpr std::int64_t width_of(cudaDataType type) {
  switch (type) {
    case CUDA_R_16F:
    case CUDA_R_16BF: return 2;
    case CUDA_R_32F:
    case CUDA_R_32I: return 4;
    case CUDA_C_64F: return 16;
    default: return 8;
  }
}

inline double load_part(const std::byte* address, cudaDataType type) {
  switch (type) {
    case CUDA_R_16F: return opx_fake_cuda_widen(*reinterpret_cast<const unsigned short*>(address));
    case CUDA_R_16BF:
      return std::bit_cast<float>(unsigned{*reinterpret_cast<const unsigned short*>(address)} << 16U);
    case CUDA_R_32F: return *reinterpret_cast<const float*>(address);
    default: return *reinterpret_cast<const double*>(address);
  }
}

inline void store_part(std::byte* address, cudaDataType type, double value) {
  const auto single = static_cast<float>(value);
  auto& half = *reinterpret_cast<unsigned short*>(address);
  switch (type) {
    case CUDA_R_16F: half = opx_fake_cuda_narrow(single); return;
    case CUDA_R_16BF: half = opx_fake_cuda_narrow_to_bf16(single); return;
    case CUDA_R_32F: *reinterpret_cast<float*>(address) = single; return;
    default: *reinterpret_cast<double*>(address) = value;
  }
}

enum class Part : std::uint8_t { all, lower, upper };

struct Matrix {
  const void* first;
  cudaDataType type;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t leading_dimension;
  /// A routine reads and writes only these elements.
  Part part = Part::all;

  /// Calls `visit(row, column)` for each element of the part.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::int64_t column = 0; column < columns; ++column) {
      const std::int64_t end = part == Part::upper ? column + 1 : rows;
      for (std::int64_t row = part == Part::lower ? column : 0; row < end; ++row) visit(row, column);
    }
  }

  [[nodiscard]] Matrix triangle(cublasFillMode_t uplo) const {
    REQUIRE_ARGUMENT(uplo == CUBLAS_FILL_MODE_LOWER || uplo == CUBLAS_FILL_MODE_UPPER);
    return {first,
            type,
            rows,
            columns,
            leading_dimension,
            uplo == CUBLAS_FILL_MODE_LOWER ? Part::lower : Part::upper};
  }

  [[nodiscard]] std::byte* address(std::int64_t row, std::int64_t column) const {
    return static_cast<std::byte*>(const_cast<void*>(first)) +
           (row + column * leading_dimension) * width_of(type);
  }

  [[nodiscard]] Number get(std::int64_t row, std::int64_t column) const {
    const std::byte* const element = address(row, column);
    const cudaDataType real = part_of(type);
    return {load_part(element, real), is_complex(type) ? load_part(element + width_of(real), real) : 0};
  }

  void set(std::int64_t row, std::int64_t column, Number value) const {
    const cudaDataType real = part_of(type);
    store_part(address(row, column), real, value.real());
    if (is_complex(type)) store_part(address(row, column) + width_of(real), real, value.imag());
  }

  void fill_with_nans() const {
    for_each([this](std::int64_t row, std::int64_t column) {
      set(row, column, {not_a_number, not_a_number});
    });
  }

  [[nodiscard]] Span span() const {
    if (rows == 0 || columns == 0) return {};
    return Span::of(first, ((columns - 1) * leading_dimension + rows) * width_of(type));
  }

  void check_extents() const {
    REQUIRE_ARGUMENT(rows >= 0 && columns >= 0);
    REQUIRE_ARGUMENT(leading_dimension >= 1 && leading_dimension >= rows);
  }

  void check(const Context& context) const {
    check_extents();
    REQUIRE_ARGUMENT(span().begin % width_of(type) == 0);
    require_device_memory(span(), context);
  }
};

inline Matrix vector_of(const void* first, cudaDataType type, std::int64_t length) {
  return {first, type, length, 1, std::max<std::int64_t>(length, 1)};
}

/// The matrices of a batched routine. Their addresses are in device memory, so they are known only as it
/// runs.
struct Items {
  const void* addresses;
  int count;
  /// Every item is like this one, but for its address.
  Matrix model;

  [[nodiscard]] Span span() const { return Span::of(addresses, count * sizeof(void*)); }

  void check(const Context& context) const {
    REQUIRE_ARGUMENT(count >= 1 && span().begin % sizeof(void*) == 0);
    model.check_extents();
    require_device_memory(span(), context);
  }

  [[nodiscard]] Matrix used(int index, const Work& work) const {
    use(span(), work);
    Matrix item = model;
    item.first = static_cast<const void* const*>(addresses)[index];
    require(item.span().begin % width_of(item.type) == 0, CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned item");
    use(item.span(), work);
    return item;
  }
};

/// The leading dimension of a call's first matrix passes through this, so that a test can make it wrong.
inline std::int64_t as_received(std::int64_t leading_dimension) {
  return leading_dimension - (settings().mistake == Mistake::wrong_leading_dimension ? 1 : 0);
}

}  // namespace fake_cuda
