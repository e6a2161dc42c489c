#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "array/state.hpp"
#include "backends/backend.hpp"
#include "executioner/call.hpp"
#include "executioner/observer.hpp"
#include "support/float_mode.hpp"

namespace opx {

/// The road that every op takes, one step to a call:
///   the constructor  validates what all ops have in common: handles, dtypes and devices
///   `prepare`        validates `out`, or allocates the result; nothing is written before it returns
///   `map`, `reduce` or `blas`  plans the work, keeps it clear of overlap, and gives it to the back end
///   `finish`         observes: tells the profiler, and panics
class Execution {
 public:
  /// `out` may be a handle to nothing.
  explicit Execution(const Call& call, Array out = {});

  [[nodiscard]] const Call& call() const { return observation_.call; }
  /// That of the array operands or, if there is none, of `out`.
  [[nodiscard]] DType dtype() const { return dtype_; }

  /// Left out, `order` follows the operands.
  const Array& prepare(DType dtype, const Dims& shape, std::optional<Order> order = std::nullopt);

  void map(MapKind kind, const Intervals* condition = nullptr);
  /// `plan` needs only what to compute; the rest is filled in here.
  void reduce(ReducePlan& plan, AxisMask axes);
  /// Gives LAPACK's status. The caller has resolved overlap, which depends on the routine.
  std::int64_t blas(const BlasPlan& plan);

  /// These add to the op's record in the profile. `routine` must live until `finish`.
  void note_tad(AxisMask axes) { observation_.tad_axes = axes; }
  void note_blas(const profiler::BlasCall& routine, std::int64_t copied_bytes) {
    observation_.blas = &routine;
    observation_.copied_bytes = copied_bytes;
  }

  /// Gives the result.
  Array finish();

  // Steps on the side, whose time is the op's, and which never panic.

  /// A new array on the op's device.
  [[nodiscard]] Array temporary(DType dtype, const Dims& shape, Order order) const;
  /// Broadcasts and converts. The two may overlap.
  void copy(const Array& from, const Array& to) const;
  /// How many elements meet a condition. It waits for the answer.
  [[nodiscard]] std::int64_t count(const Array& x, const Intervals& condition) const;

 private:
  void check_operands();
  void check_out(DType dtype, const Dims& shape) const;
  [[nodiscard]] Order order_of_operands(const Dims& shape) const;
  void reduce_nothing(const ReducePlan& plan);
  [[nodiscard]] RunOptions side_options() const { return {.threads = options_.threads}; }

  DefaultFloatMode float_mode_;
  Observation observation_;
  /// Null for a number or no operand.
  std::array<const ArrayState*, 2> inputs_{};
  std::array<Constant, 2> constants_{};
  DType dtype_ = DType::f32;
  Device device_ = Device::cpu();
  Backend* backend_ = nullptr;
  RunOptions options_;
  std::int64_t started_at_ = 0;
  /// Until `prepare`, `out`.
  Array result_;
  Outcome outcome_;
};

}  // namespace opx
