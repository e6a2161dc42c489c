#pragma once

// This is the short path of a routine that factorises or solves one small system.

#include <cstdint>

#include "linalg/plain_product.hpp"

namespace opx::linalg {

struct PlainSystem {
  cpu::SmallRoutine routine;
  /// It applies to potrf and potrs.
  bool is_upper = false;
  bool has_usual_options = true;
};

/// The call's first operand is the matrix, and a second one its right-hand sides. The result has the shape
/// of the last operand.
[[gnu::always_inline]] inline bool try_plain_system(ShortCall& call, cpu::SmallRoutine routine,
                                                    bool is_upper) {
  const DType dtype = call.dtype();
  const ArrayState& a = *call.x();
  const ArrayState& b = call.y() != nullptr ? *call.y() : a;
  const bool is_vector = b.layout.rank() == 1;
  if (__builtin_expect(
          !has_small_kernels(dtype) || a.layout.rank() != 2 || (b.layout.rank() != 2 && !is_vector), false))
    return false;
  const std::int64_t order = a.layout.shape.begin()[0];
  const std::int64_t columns = is_vector ? 1 : b.layout.shape.begin()[1];
  if (__builtin_expect(a.layout.shape.begin()[1] != order || b.layout.shape.begin()[0] != order ||
                           order > cpu::max_small_order || columns > cpu::max_small_order,
                       false))
    return false;
  const ArrayState* const x =
      is_vector ? call.prepare(dtype, b.layout.shape, order) : call.prepare_matrix(order, columns);
  if (x == nullptr) [[unlikely]]
    return false;
  cpu::SmallSystem system;
  system.routine = routine;
  system.dtype = dtype;
  describe_plain(system.a, a, a.plain_address, order, order);
  describe_plain(system.b, b, b.plain_address, order, columns);
  describe_plain(system.x, *x, x->plain_address, order, columns);
  if (is_upper) [[unlikely]] {
    system.a = system.a.transposed();
    if (routine == cpu::SmallRoutine::potrf) system.x = system.x.transposed();
  }
  system.items = 1;
  system.alpha = 1;
  system.rcond = 0;
  system.part = cpu::SmallPart::lower;
  system.unit_diagonal = false;
  system.overlaps = false;
  return cpu::try_small_system(system, 1);
}

template <auto routine, class Options, class Body>
[[gnu::noinline]] Array dispatch_general_system(const Call& call, const Options& options, Body body) {
  if (shadow::is_direct(call, options.out) && !options.out.has_value()) [[unlikely]]
    return shadow::run_directly<routine>(call, options);
  return dispatch_routine(call, options, body);
}

/// Acts as `dispatch_routine`, but with that short path. `routine` is the public function that calls it.
template <auto routine, class Options, class Body>
[[gnu::always_inline]] inline Array dispatch_system(const Call& call, const Options& options,
                                                    const PlainSystem& plain, const Body& body) {
  const auto short_path = [&](ShortCall & short_call) __attribute__((always_inline)) {
    return plain.has_usual_options && try_plain_system(short_call, plain.routine, plain.is_upper);
  };
  return dispatch(call, options.out, ShortPath{short_path}, [&](const Call& general) {
    return dispatch_general_system<routine>(general, options, body);
  });
}

}  // namespace opx::linalg
