#pragma once

#include <array>
#include <complex>
#include <concepts>
#include <cstdint>
#include <new>
#include <optional>
#include <string_view>
#include <variant>

#include "backends/plans/blas.hpp"
#include "executioner/matrices.hpp"
#include "executioner/several_results.hpp"

namespace opx::linalg {

/// A routine's full names for f32, f64, c64, c128, f16 and bf16.
using Names = std::array<std::string_view, 6>;
inline constexpr std::int64_t no_size = -1;

/// How a routine takes an operand.
struct Taken {
  bool transposed = false;
  bool conjugated = false;
  /// The order that the matrix must have after any transposition. By default, any that BLAS takes will do.
  std::optional<Order> order{};
};

/// How a routine writes its result.
struct Written {
  /// Whether a vector is written as a row rather than a column.
  bool as_row = false;
  bool column_major = false;
};

enum class Batched : std::uint8_t { no, yes };

class BlasJob;

/// Some consecutive items of a call's batch. See batch_axes.hpp.
struct Run {
  BlasJob& whole;
  const Dims& batch_shape;
  std::int64_t first;
  std::int64_t items;
  /// Each is resident, and is `[items, rows, columns]`, or `[rows, columns]` if it is one matrix.
  std::array<Array, input_slots> operands{};
};

/// This asks `BatchAxes` to start a run again in shorter pieces.
struct RunNeedsSplitting {};

/// One call of a routine, or one run of its batch. It checks the operands, records the call for the profile,
/// and passes each matrix to BLAS in place if its layout allows, or else packed.
class BlasJob {
 public:
  explicit BlasJob(Execution& running) : execution(running) {}
  /// `result` is the run's part of the whole result.
  BlasJob(const Run& run, Array result);

  [[nodiscard]] const Call& call() const { return execution.call(); }
  [[nodiscard]] const Array& operand(std::size_t place) const {
    return run_ != nullptr ? run_->operands[place] : *call().inputs[place].array;
  }
  /// Returns an operand in the memory of the op's device. Call it once the result is prepared.
  [[nodiscard]] Array resident(std::size_t place) const {
    return run_ != nullptr ? operand(place) : execution.resident(operand(place));
  }
  [[nodiscard]] const char* name(std::size_t place) const { return call().op->operands[place]; }

  /// These refuse operand `place` unless it has the stated rank and extents that fit BLAS's 32-bit integers.
  void require_vector(std::size_t place) const { require_rank(place, 1, 1, "a vector"); }
  void require_matrix(std::size_t place) const { require_rank(place, 2, 2, "a matrix"); }
  void require_matrices(std::size_t place) const {
    require_rank(place, 2, max_rank, "a matrix, or a batch of them");
  }
  void require_rank(std::size_t place, std::size_t least, std::size_t most, const char* kind) const {
    const Layout& layout = layout_of(operand(place));
    if (layout.rank() < least || layout.rank() > most || layout.size == 0 || layout.size > max_blas_extent)
      check_rank_and_extents(place, least, most, kind);
  }
  void require_square(std::size_t place, Batched batched = Batched::no) const;
  void require_same_shape(std::size_t place, std::size_t other) const;
  /// Requires a square first operand that can multiply operand `place`, a matrix or a vector, from that side.
  void require_beside(std::size_t place, Side side, Batched batched = Batched::no) const;

  /// Rounds a number to the dtype that the routine computes in or, if `real`, to that of its parts.
  [[nodiscard]] std::complex<double> factor(const Scalar& number, const char* name, bool real = false) const {
    // The defaults, 0 and 1, need no rounding.
    const auto* const whole = std::get_if<std::int64_t>(&detail::ScalarAccess::value(number));
    if (whole != nullptr && (*whole == 0 || *whole == 1)) return static_cast<double>(*whole);
    return rounded_factor(number, name, real);
  }
  [[nodiscard]] std::complex<double> beta(const Scalar& number, bool real = false);

  /// Records the routine's name and its sizes m, n and k for the profile.
  void describe(const Names& names, std::array<std::int64_t, 3> sizes, Side side = Side::left);

  /// Prepares a result that isn't written through `output`.
  const Array& prepare_plain(DType dtype, const Dims& shape, std::optional<Order> order = std::nullopt) {
    return result_ = detail::ArrayAccess::copy(execution.prepare(dtype, shape, order));
  }
  const Array& prepare(const Dims& shape, Written written = {}) {
    written_ = written;
    order_.reset();
    return prepare_plain(execution.dtype(), shape);
  }
  /// Returns the order in which the routine must write the result.
  [[nodiscard]] Order order() const { return order_ ? *order_ : order_.emplace(choose_order()); }

  /// Returns an operand, packed if need be, that the routine reads while it writes the result.
  Matrix input(const Array& operand, Taken taken = {});
  /// Returns the matrix that the routine writes, filled from `start` if that is given. Call it after `input`.
  Matrix output(const Array& start);
  /// Returns an array of the result's shape as the routine sees it, so a vector may be a row.
  [[nodiscard]] Matrix as_written(const Array& array) const {
    return written_.as_row ? matrix_of(array).transposed() : matrix_of(array);
  }
  /// These return the arrays behind the matrices that `input` and `output` gave.
  [[nodiscard]] const Array& input_array(std::size_t place) const { return inputs_[place]; }
  [[nodiscard]] const Array& output_array() const { return scratch_.has_value() ? scratch_ : result_; }

  /// Counts the items for the profile. Runs may be repeated, so they write to scratch if `out` meets an
  /// operand.
  void begin_batch(std::int64_t items);
  [[nodiscard]] std::int64_t first_item() const { return run_ != nullptr ? run_->first : 0; }
  [[nodiscard]] std::int64_t items() const { return run_ != nullptr ? run_->items : 1; }
  /// Returns how many items a plan on this matrix has, which is 1 if the run's items share it.
  [[nodiscard]] std::int64_t items_of(const Matrix& matrix) const {
    return matrix.item_stride != 0 ? items() : 1;
  }
  /// Returns only if the job has one item. A longer run starts again in pieces.
  void isolate() const {
    if (items() > 1) throw RunNeedsSplitting();
  }
  /// Returns the index that an element of the job's one item has in the program's operand.
  [[nodiscard]] Dims index_in(std::size_t place, std::int64_t row, std::int64_t column) const;

  /// Makes a copy that a layout has forced, which the profile counts.
  [[gnu::noinline]] void pack(const Array& from, const Array& to);

  /// Returns the plan's `info`.
  template <class Plan>
  std::int64_t run(const Plan& plan, bool watched = true) {
    try {
      return watched ? execution.run(plan) : execution.run_unchecked(plan);
    } catch (const std::bad_alloc&) {
      call().refuse<DeviceError>("the host is out of memory for the routine's workspace. Free other arrays.");
    } catch (const DeviceFault& fault) {
      call().refuse<DeviceError>("{}", fault.what());
    }
  }

  /// Copies any scratch array into the result, and records the routine for the profile.
  void write_back() {
    if (scratch_.has_value()) pack(scratch_, result_);
    if (record_.routine.empty()) return;
    if (records(execution.observation().mode)) complete_record();
    execution.note_blas(record_);
  }
  [[nodiscard]] const profiler::BlasCall& record() const { return record_; }
  /// Isolates the item, and ends the op with a `LinalgError` that names it.
  [[noreturn]] void fail(std::int64_t info, std::string_view problem, double jitter = 0);

  Execution& execution;

 private:
  /// Allocates an array of the same shape and dtype, whose matrices have that order.
  [[nodiscard]] Array storage_for(const Array& array, Order order) const;

  [[gnu::noinline]] void check_rank_and_extents(std::size_t place, std::size_t least, std::size_t most,
                                                const char* kind) const;
  [[nodiscard, gnu::noinline]] std::complex<double> rounded_factor(const Scalar& number, const char* name,
                                                                   bool real) const;
  [[nodiscard]] Order choose_order() const;
  [[gnu::noinline]] void complete_record();

  const Run* run_ = nullptr;
  Array result_;
  Written written_;
  /// `prepare` leaves it to be chosen at first use, since a small call never needs it.
  mutable std::optional<Order> order_ = Order::f;
  /// The array that the routine writes if it can't write the result directly.
  Array scratch_;
  std::array<Array, 2> inputs_;
  std::size_t input_count_ = 0;
  profiler::BlasCall record_;
  bool on_right_ = false;
  bool reads_out_ = false;
};

/// Returns a plan for trmm or trsm that lacks only its matrices.
BlasPlan triangular_plan(const BlasJob& job, Routine routine, const TrsmOptions& options);
/// Gives the plan the job's result as c, and runs it. `start` holds the initial values of c, or is an empty
/// handle.
void run_plan(BlasJob& job, BlasPlan& plan, const Array& start);

/// Runs `body(job)`. The profile reads `record` after the job has gone.
template <class Body>
void run_job(Execution& execution, profiler::BlasCall& record, const Body& body) {
  BlasJob job(execution);
  body(job);
  job.write_back();
  if (execution.observation().blas == &job.record()) execution.note_blas(record = job.record());
}

/// Calls `dispatch` for a body that takes a `BlasJob`. A routine with several results gives their `places`.
template <class Body, std::same_as<ResultPlaces>... Places>
auto dispatch_job(const Call& call, const Array& out, OptionsRef options, const Body& body,
                  const Places&... places) {
  profiler::BlasCall record;
  return dispatch(call, out, options, places...,
                  [&](Execution& execution) { run_job(execution, record, body); });
}

template <class Body>
Array dispatch_routine(const Call& call, const Array& out, OptionsRef options, const Body& body) {
  return dispatch_job(call, out, options, body);
}

template <HasFields Options, class Body>
Array dispatch_routine(const Call& call, const Options& options, const Body& body) {
  return dispatch_job(call, out_of(options), OptionsRef(options), body);
}

template <class Body>
void dispatch_routine(const Call& call, const Array& out, OptionsRef options, const ResultPlaces& places,
                      const Body& body) {
  dispatch_job(call, out, options, body, places);
}

template <HasFields Options, class Body>
void dispatch_routine(const Call& call, const Options& options, const ResultPlaces& places,
                      const Body& body) {
  dispatch_job(call, out_of(options), OptionsRef(options), body, places);
}

}  // namespace opx::linalg
