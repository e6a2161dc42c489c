#include "linalg/blas_job.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "array/elements/convert.hpp"
#include "backends/cpu/linalg/tall_routines.hpp"
#include "executioner/movement.hpp"
#include "executioner/panic/panic.hpp"
#include "executioner/planner.hpp"
#include "executioner/rank_link.hpp"

namespace opx::linalg {
namespace {

bool batch_runs_forwards(const Array& array) {
  const Dims& strides = layout_of(array).strides;
  return strides.size() <= 2 ||
         std::all_of(strides.begin(), strides.end() - 2, [](std::int64_t stride) { return stride >= 0; });
}

/// Returns an order in which BLAS can use the matrix without packing, if there is one.
std::optional<Order> order_in_place(const Matrix& matrix, std::optional<Order> required) {
  for (const Order order : {Order::f, Order::c}) {
    if (required.value_or(order) == order && matrix.lies_in(order)) return order;
  }
  return std::nullopt;
}

Order order_to_pack(const Array& array) { return array.rank() > 2 ? Order::c : array.order(); }

/// Returns the index of a run's first item. If the batch is sharded, it counts the other ranks' items too.
Dims first_item_of(const Run& run) {
  const Dims item = unravel(run.first, run.batch_shape);
  return rank_link() != nullptr ? rank_link()->global_index(item) : item;
}

/// A tall trsm on the CPU reads its right-hand sides where they lie, so copying them to the result is
/// needless.
bool solves_from_start(const BlasJob& job, const BlasPlan& plan, const Array& start) {
  if (plan.routine != Routine::trsm || !is_cpu(job.execution.device())) return false;
  BlasPlan whole = plan;
  whole.c = job.as_written(start);
  whole.batch.items = job.items();
  return cpu::is_tall(whole) && !may_overlap(state_of(start), state_of(job.output_array()));
}

}  // namespace

BlasJob::BlasJob(const Run& run, Array result)
    : execution(run.whole.execution),
      run_(&run),
      result_(std::move(result)),
      written_(run.whole.written_),
      order_(std::nullopt) {}

void BlasJob::check_rank_and_extents(std::size_t place, std::size_t least, std::size_t most,
                                     const char* kind) const {
  const Dims& shape = layout_of(operand(place)).shape;
  if (shape.size() < least || shape.size() > most) {
    call().refuse<ShapeError>("{} has rank {}, but must be {}. Give it {} with reshape.", name(place),
                              shape.size(), kind, most == 1 ? "one axis" : "two axes");
  }
  require_blas_extent(call(), *std::max_element(shape.begin(), shape.end()), name(place));
}

void BlasJob::require_square(std::size_t place, Batched batched) const {
  batched == Batched::yes ? require_matrices(place) : require_matrix(place);
  const Dims& shape = layout_of(operand(place)).shape;
  if (shape.end()[-2] != shape.end()[-1])
    call().refuse<ShapeError>("{} is {}, but must be square.", name(place), to_string(shape));
}

void BlasJob::require_same_shape(std::size_t place, std::size_t other) const {
  if (operand(place).shape() == operand(other).shape()) return;
  call().refuse<ShapeError>(
      "{} is {} and {} is {}, but they must have one shape. Use reshape or broadcast_to.", name(place),
      to_string(operand(place).shape()), name(other), to_string(operand(other).shape()));
}

void BlasJob::require_beside(std::size_t place, Side side, Batched batched) const {
  require_square(0, batched);
  require_rank(place, 1, batched == Batched::yes ? max_rank : 2, "a matrix or a vector");
  const bool left = side == Side::left;
  const std::int64_t order = layout_of(operand(0)).shape[-1];
  const Dims& shape = layout_of(operand(place)).shape;
  if (const std::int64_t extent = shape[left && shape.size() > 1 ? -2 : -1]; extent != order) {
    if (left && operand(0).rank() > 2 && shape[-1] == order) {
      call().refuse<ShapeError>(
          "{0} has order {1}, but {2} has {3} rows. Only an array of rank 1 is a vector: pass a batch of "
          "vectors as {2}.expand_dims(-1).",
          name(0), order, name(place), extent);
    }
    call().refuse<ShapeError>("{} has order {}, but {} has {} {}. On the {} side, they must be equal.",
                              name(0), order, name(place), extent, left ? "rows" : "columns",
                              left ? "left" : "right");
  }
}

std::complex<double> BlasJob::rounded_factor(const Scalar& number, const char* name, bool real) const {
  const DType dtype = compute_dtype(real ? part_dtype(execution.dtype()) : execution.dtype());
  std::complex<double> value;
  convert_element(call().constant(number, dtype, name).bytes.data(), dtype, &value, DType::c128);
  return value;
}

std::complex<double> BlasJob::beta(const Scalar& number, bool real) {
  const std::complex<double> value = factor(number, "beta", real);
  if (value != 0.0 && !execution.observation().has_out) {
    call().refuse<ConfigError>(
        "beta is {}, but there is no out for it to scale. Pass one, or leave beta at 0.", to_string(number));
  }
  reads_out_ = value != 0.0;
  return value;
}

void BlasJob::describe(const Names& names, std::array<std::int64_t, 3> sizes, Side side) {
  static constexpr auto places = [] {
    std::array<std::uint8_t, storable_dtype_count> of_dtypes{};
    std::uint8_t place = 0;
    for (const DType dtype : {DType::f32, DType::f64, DType::c64, DType::c128, DType::f16, DType::bf16})
      of_dtypes[index_of(dtype)] = place++;
    return of_dtypes;
  }();
  record_.routine = names[places[index_of(execution.dtype())]];
  record_.sizes = sizes;
  on_right_ = side == Side::right;
}

Order BlasJob::choose_order() const {
  return written_.column_major ? Order::f
                               : order_in_place(as_written(result_), {}).value_or(order_to_pack(result_));
}

Matrix BlasJob::input(const Array& operand, Taken taken) {
  taken.conjugated = taken.conjugated && dtypes::complexes.has(operand.dtype());
  if (taken.conjugated && !taken.order) taken.order = opposite(order());
  const std::optional<Order> stored = taken.order && taken.transposed ? opposite(*taken.order) : taken.order;

  const Array resident = execution.resident(operand);
  Array& usable = inputs_[input_count_++] = resident;
  if (!order_in_place(matrix_of(resident), stored) || !batch_runs_forwards(resident)) {
    usable = storage_for(resident, stored.value_or(order_to_pack(resident)));
    pack(resident, usable);
  }
  Matrix matrix = matrix_of(usable);
  matrix.conjugated = taken.conjugated;
  return taken.transposed ? matrix.transposed() : matrix;
}

Matrix BlasJob::output(const Array& start) {
  const auto matrix = [this] { return as_written(output_array()); };
  const Array initial = start.has_value() ? execution.resident(start) : start;
  const bool clashes = std::any_of(inputs_.begin(), inputs_.begin() + input_count_, [&](const Array& input) {
    return may_overlap(state_of(input), state_of(result_));
  });
  if (clashes || !matrix().lies_in(order()) || !batch_runs_forwards(result_)) {
    scratch_ = storage_for(result_, order());
    if (initial.has_value()) pack(initial, scratch_);
  } else if (initial.has_value()) {
    execution.copy(initial, output_array());  // No layout forced this copy, so it isn't counted.
  }
  return matrix();
}

void BlasJob::begin_batch(std::int64_t items) {
  record_.items = items;
  for (std::size_t place = 0; place < call().op->operand_count() && !scratch_.has_value(); ++place) {
    if (may_overlap(resident(place), result_)) scratch_ = storage_for(result_, Order::c);
  }
}

Dims BlasJob::index_in(std::size_t place, std::int64_t row, std::int64_t column) const {
  const Dims& shape = call().inputs[place].array->shape();
  if (shape.size() == 1) return {row};
  Dims index;
  if (run_ != nullptr) {
    const bool is_whole = rank_link() != nullptr && rank_link()->has_whole_operand(place);
    const Dims item = is_whole ? unravel(run_->first, run_->batch_shape) : first_item_of(*run_);
    for (std::size_t axis = 0; axis + 2 < shape.size(); ++axis) {
      const std::size_t in_batch = item.size() + axis + 2 - shape.size();
      index.push_back(shape[axis] == run_->batch_shape[in_batch] ? item[in_batch] : 0);
    }
  }
  index.push_back(row);
  index.push_back(column);
  return index;
}

void BlasJob::pack(const Array& from, const Array& to) {
  execution.copy(from, to);
  execution.note_copy(to);
}

void BlasJob::complete_record() {
  const std::size_t operands = call().op->operand_count();
  for (std::size_t i = 0; i < operands; ++i) record_.orders[i] = order_letter(operand(i));
  if (layout_of(result_).rank() > 0) record_.orders[operands] = order_letter(result_);
  if (reads_out_) execution.note_bytes(result_);
  if (record_.routine.ends_with("_batch")) {
    const Dims& shape = result_.shape();
    record_.items = std::accumulate(shape.begin(), shape.end() - 2, std::int64_t{1}, std::multiplies());
  }
  if (const Op& op = *call().op; op.flops != nullptr) {
    const auto [m, n, k] = record_.sizes;
    record_.flops =
        op.flops({static_cast<double>(m), static_cast<double>(n), static_cast<double>(k), on_right_}) *
        static_cast<double>(record_.items) * (dtypes::complexes.has(execution.dtype()) ? op.complex_cost : 1);
  }
}

void BlasJob::fail(std::int64_t info, std::string_view problem, double jitter) {
  isolate();
  BlasJob& whole = run_ != nullptr ? run_->whole : *this;
  Dims item;
  if (run_ != nullptr) {
    item = first_item_of(*run_);
    whole.scratch_ = Array();  // A batch that fails in place leaves its operand as it was.
  }
  whole.write_back();
  const std::string place = item.empty() ? "" : fmt::format("in item {} of the batch, ", to_string(item));
  execution.fail({fmt::format("{} at {}: {}{}", call().describe(), to_string(call().site), place, problem),
                  info, item, jitter});
}

Array BlasJob::storage_for(const Array& array, Order order) const {
  const Dims& shape = array.shape();
  Array storage = execution.temporary(array.dtype(), shape, shape.size() > 2 ? Order::c : order);
  if (shape.size() <= 2 || order == Order::c) return storage;
  Dims strides = storage.strides();
  strides[-2] = 1;
  strides[-1] = shape[-2];
  return make_view(storage, {shape, std::move(strides)});
}

BlasPlan triangular_plan(const BlasJob& job, Routine routine, const TrsmOptions& options) {
  return {.routine = routine,
          .uplo = options.trans ? opposite(options.uplo) : options.uplo,
          .side = options.side,
          .unit_diagonal = options.unit_diagonal,
          .alpha = job.factor(options.alpha, "alpha")};
}

void run_plan(BlasJob& job, BlasPlan& plan, const Array& start) {
  plan.c = job.output(solves_from_start(job, plan, start) ? Array() : start);
  plan.order = job.order();
  const std::int64_t item_size = plan.c.rows * plan.c.columns;
  plan.batch = {job.items(), job.first_item() * item_size, item_size};
  if (item_size == 0) return;
  const bool keeps_start = start.has_value() && is_cpu(job.execution.device()) &&
                           !may_overlap(state_of(start), state_of(job.output_array()));
  plan.start = keeps_start ? job.as_written(start) : Matrix();
  job.run(plan);
}

}  // namespace opx::linalg
