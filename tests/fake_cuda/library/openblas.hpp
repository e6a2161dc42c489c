#pragma once

// OpenBLAS does the arithmetic of the fake cuBLAS and cuSOLVER, in double precision, on copies of the
// operands.

#include <mutex>
#include <vector>

#include "matrix.hpp"

namespace fake_cuda {

/// A dense column-major copy of a matrix, with zeros outside its part.
class Dense {
 public:
  /// With `tf32`, floats keep 10 bits of fraction.
  explicit Dense(const Matrix& matrix, bool tf32 = false);
  /// Makes a workspace of so many elements, real or complex.
  explicit Dense(std::int64_t length) : leading_dimension(1), parts_(2 * (length + 1)) {}

  /// Rounds the values to the matrix's type, and writes its part.
  void store(const Matrix& matrix) const;
  [[nodiscard]] bool is_finite() const;

  /// BLAS takes the elements as `double`, as complex numbers or as `void`.
  template <class Element>
  operator Element*() {  // NOLINT(google-explicit-constructor)
    return reinterpret_cast<Element*>(parts_.data());
  }

  int leading_dimension;

 private:
  std::vector<double> parts_;
};

/// CBLAS takes a real alpha or beta by value, and a complex one by address.
struct Factor {
  Number value;

  operator double() const { return value.real(); }  // NOLINT(google-explicit-constructor)
  operator const void*() const { return &value; }   // NOLINT(google-explicit-constructor)
};

/// Keeps OpenBLAS on the calling thread, and holds off a fork, whose child would inherit OpenBLAS's locks.
class SerialBlas {
 public:
  SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
  ~SerialBlas();

 private:
  std::lock_guard<std::mutex> fork_lock_;
  int callers_threads_;
};

/// Runs getrf, which both libraries have, and returns its `info`.
int factorise_lu(const Matrix& a, int* pivots);

/// Calls the routine that suits the type.
template <class Real, class Complex, class... Arguments>
auto call_for(cudaDataType type, Real real, Complex complex, Arguments&&... arguments) {
  return is_complex(type) ? complex(arguments...) : real(arguments...);
}

}  // namespace fake_cuda
