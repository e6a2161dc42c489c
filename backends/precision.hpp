#pragma once

// These helpers choose among the s, d, c and z versions of a routine.

#include <complex>
#include <type_traits>

#include "array/elements/dtypes.hpp"

namespace opx {

/// Calls `visit(T{})` with the C++ type of f32, f64, c64 or c128.
template <class Visitor>
decltype(auto) visit_blas_dtype(DType dtype, const Visitor& visit) {
  switch (dtype) {
    case DType::f32: return visit(float{});
    case DType::c64: return visit(std::complex<float>{});
    case DType::c128: return visit(std::complex<double>{});
    default: return visit(double{});
  }
}

template <class T>
using PartOf = decltype(std::real(T{}));

template <class T, class Single, class Double>
constexpr auto in_precision(Single single, Double twice) {
  if constexpr (std::is_same_v<PartOf<T>, float>) {
    return single;
  } else {
    return twice;
  }
}

template <class T, class S, class D, class C, class Z>
constexpr auto in_precision(S s, D d, C c, Z z) {
  if constexpr (ComplexElement<T>) {
    return in_precision<T>(c, z);
  } else {
    return in_precision<T>(s, d);
  }
}

}  // namespace opx
