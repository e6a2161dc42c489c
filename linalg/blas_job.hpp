#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <new>
#include <optional>
#include <string_view>

#include "backends/plans/blas.hpp"
#include "executioner/execution.hpp"

namespace opx::linalg {

/// A routine's full names for f32, f64, c64, c128, f16 and bf16.
using Names = std::array<std::string_view, 6>;
inline constexpr std::int64_t no_size = -1;

/// Of the last two axes. A vector is a column.
Matrix matrix_of(const Array& array);

/// How a routine takes an operand.
struct Taken {
  bool transposed = false;
  bool conjugated = false;
  /// The order that it must then lie in. Left out, it is any that BLAS can take.
  std::optional<Order> order{};
};

/// How a routine writes its result.
struct Written {
  /// A vector is a row, and not a column.
  bool as_row = false;
  bool column_major = false;
};

/// What the routines share: their checks, their row in the profile, and handing BLAS each matrix where it
/// lies if that can be, and packed if not.
class BlasJob {
 public:
  explicit BlasJob(const Call& call, const Array& out = {})
      : execution(call, out), has_out_(out.has_value()) {}
  template <class Options>
  requires(!std::is_same_v<Options, Array>) BlasJob(const Call& call, const Options& options)
      : execution(call, options), has_out_(out_of(options).has_value()) {}

  [[nodiscard]] const Call& call() const { return execution.call(); }
  [[nodiscard]] const Array& operand(std::size_t place) const { return *call().inputs[place].array; }
  [[nodiscard]] const char* name(std::size_t place) const { return call().op->operands[place]; }

  /// These refuse operand `place` unless it has such a rank, and extents that BLAS can count.
  void require_vector(std::size_t place) const { require_rank(place, 1, 1, "a vector"); }
  void require_matrix(std::size_t place) const { require_rank(place, 2, 2, "a matrix"); }
  void require_rank(std::size_t place, std::size_t least, std::size_t most, const char* kind) const;
  void require_square(std::size_t place) const;
  void require_same_shape(std::size_t place, std::size_t other) const;
  /// Operand `place` is a matrix or a vector, and the first operand is square and can stand on that side of
  /// it.
  void require_beside(std::size_t place, Side side) const;

  /// Rounded to the dtype that the routine computes in, or to that of its parts.
  [[nodiscard]] std::complex<double> factor(const Scalar& number, const char* name, bool real = false) const;
  [[nodiscard]] std::complex<double> beta(const Scalar& number, bool real = false) const;

  /// For the profile: m, n and k.
  void describe(const Names& names, std::array<std::int64_t, 3> sizes, Side side = Side::left);

  /// For a result that isn't written by `output`.
  const Array& prepare_plain(DType dtype, const Dims& shape) {
    return result_ = execution.prepare(dtype, shape);
  }
  const Array& prepare(const Dims& shape, Written written = {});
  /// In which the routine is to take the result.
  [[nodiscard]] Order order() const { return order_; }

  /// An operand that the routine reads while it writes the result.
  Matrix input(const Array& operand, Taken taken = {});
  /// The matrix that the routine writes, holding `start` if that is an array. Ask for it after the inputs.
  Matrix output(const Array& start);
  /// The arrays behind those.
  [[nodiscard]] const Array& input_array(std::size_t place) const { return inputs_[place]; }
  [[nodiscard]] const Array& output_array() const { return aside_.has_value() ? aside_ : result_; }

  /// A copy for a layout's sake, which the profile counts.
  void pack(const Array& from, const Array& to);

  /// Gives the plan's `info`.
  template <class Plan>
  std::int64_t run(const Plan& plan, bool watched = true) {
    try {
      return watched ? execution.run(plan) : execution.run_aside(plan);
    } catch (const std::bad_alloc&) {
      call().refuse<DeviceError>("the host is out of memory for the routine's workspace. Free other arrays.");
    }
  }

  Array finish();
  /// Ends the op with a `LinalgError`.
  [[noreturn]] void fail(std::int64_t info, std::string_view problem);

  Execution execution;

 private:
  /// Room for an array whose matrices lie in that order.
  [[nodiscard]] Array room_for(const Array& array, Order order) const;

  bool has_out_;
  Array result_;
  Written written_;
  Order order_ = Order::f;
  /// Where the routine writes, if it can't write to the result.
  Array aside_;
  std::array<Array, 2> inputs_;
  std::size_t input_count_ = 0;
  profiler::BlasCall record_;
};

}  // namespace opx::linalg
