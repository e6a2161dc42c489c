#pragma once

// What linalg's rows of the op table share.

#include <cstdint>
#include <utility>
#include <vector>

#include "executioner/options/named_call.hpp"
#include "opx/lapack.hpp"

namespace opx::linalg {

inline constexpr DTypeSet blas_reals{DType::f32, DType::f64};
inline constexpr DTypeSet blas_dtypes = blas_reals | dtypes::complexes;

/// A row of an op that cuBLAS or cuSOLVER runs on a GPU.
consteval Op library_routine(Op op, DTypeSet dtypes = blas_dtypes) {
  op.op_class = OpClass::linalg;
  op.dtypes = dtypes;
  op.needs_linalg_libraries = true;
  return op;
}

/// A row of an op that opx's own kernels run.
consteval Op own_routine(Op op, DTypeSet dtypes = blas_dtypes) {
  op = library_routine(op, dtypes);
  op.needs_linalg_libraries = false;
  return op;
}

/// Reads in the order of the struct's members, which is then that of `ops()`.
template <class Options>
Options read_options(NamedCall& call) {
  Options options;
  if constexpr (requires { options.side; }) call.read("side", options.side);
  if constexpr (requires { options.uplo; }) call.read("uplo", options.uplo);
  if constexpr (requires { options.trans; }) call.read("trans", options.trans);
  if constexpr (requires { options.conjugate; } && !std::is_same_v<Options, TrsmOptions>)
    call.read("conjugate", options.conjugate);
  if constexpr (requires { options.unit_diagonal; }) call.read("unit_diagonal", options.unit_diagonal);
  if constexpr (requires { options.full; }) call.read("full", options.full);
  if constexpr (requires { options.vectors; }) call.read("vectors", options.vectors);
  if constexpr (requires { options.alpha; }) call.read("alpha", options.alpha);
  if constexpr (requires { options.beta; }) call.read("beta", options.beta);
  if constexpr (requires { options.out; }) call.read("out", options.out);
  if constexpr (std::is_same_v<Options, TrsmOptions>) {
    call.read("conjugate", options.conjugate);
  } else if constexpr (std::is_same_v<Options, GemmOptions>) {
    call.read("conjugate_a", options.conjugate_a);
    call.read("conjugate_b", options.conjugate_b);
  } else if constexpr (std::is_same_v<Options, RotOptions>) {
    call.read("c", options.c);
    call.read("s", options.s);
    call.read("out_x", options.out_x);
    call.read("out_y", options.out_y);
  }
  call.check_all_read();
  return options;
}

/// Leaves out those that weren't asked for.
inline Results present(std::vector<Array> arrays) {
  std::erase_if(arrays, [](const Array& array) { return !array.has_value(); });
  return arrays;
}

inline Results results_of(Array only) { return only; }
inline Results results_of(const Rotated& made) { return present({made.x, made.y}); }
inline Results results_of(const Lu& made) { return present({made.lu, made.pivots}); }
inline Results results_of(const Qr& made) { return present({made.q, made.r}); }
inline Results results_of(const Svd& made) { return present({made.u, made.s, made.vt}); }
inline Results results_of(const Eigensystem& made) { return present({made.values, made.vectors}); }

template <class Result, class Options>
Results call_with(NamedCall& call, Result (*routine)(const Array&, const Options&, Site)) {
  const auto options = read_options<Options>(call);
  return results_of(routine(call.array(0), options, call.site));
}

template <class Result, class Options>
Results call_with(NamedCall& call, Result (*routine)(const Array&, const Array&, const Options&, Site)) {
  const auto options = read_options<Options>(call);
  return results_of(routine(call.array(0), call.array(1), options, call.site));
}

template <class Result, class Options>
Results call_with(NamedCall& call,
                  Result (*routine)(const Array&, const Array&, const Array&, const Options&, Site)) {
  const auto options = read_options<Options>(call);
  return results_of(routine(call.array(0), call.array(1), call.array(2), options, call.site));
}

/// The `by_name` of a public function.
template <auto routine>
Results calling(NamedCall& call) {
  return call_with(call, routine);
}

}  // namespace opx::linalg
