#include "linalg/blas_job.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "array/elements/convert.hpp"
#include "executioner/panic/panic.hpp"
#include "executioner/planner.hpp"

namespace opx::linalg {
namespace {

char order_letter(const Array& array) { return array.order() == Order::f ? 'F' : 'C'; }

bool batch_runs_forwards(const Array& array) {
  const Dims& strides = array.strides();
  return strides.size() <= 2 ||
         std::all_of(strides.begin(), strides.end() - 2, [](std::int64_t stride) { return stride >= 0; });
}

/// The order to take the matrix in where it lies, if there is one.
std::optional<Order> order_in_place(const Matrix& matrix, std::optional<Order> required) {
  for (const Order order : {Order::f, Order::c}) {
    if (required.value_or(order) == order && matrix.lies_in(order)) return order;
  }
  return std::nullopt;
}

Order order_to_pack(const Array& array) { return array.rank() > 2 ? Order::c : array.order(); }

}  // namespace

Matrix matrix_of(const Array& array) {
  const ArrayState& state = state_of(array);
  const Layout& layout = state.layout;
  View view;
  point_at(view, state);
  if (layout.rank() == 0) return {view, 1, 1, 1, 1};
  if (layout.rank() == 1) return {view, layout.shape[0], 1, layout.strides[0], 1};
  return {view, layout.shape[-2], layout.shape[-1], layout.strides[-2], layout.strides[-1]};
}

void BlasJob::require_rank(std::size_t place, std::size_t least, std::size_t most, const char* kind) const {
  const Dims& shape = operand(place).shape();
  if (shape.size() < least || shape.size() > most) {
    call().refuse<ShapeError>("{} has rank {}, but must be {}. Give it {} with reshape.", name(place),
                              shape.size(), kind, most == 1 ? "one axis" : "two axes");
  }
  if (*std::max_element(shape.begin(), shape.end()) > max_blas_extent) {
    call().refuse<ShapeError>("{} has an extent above {}, and BLAS counts in 32 bits. Work in slices.",
                              name(place), max_blas_extent);
  }
}

void BlasJob::require_square(std::size_t place) const {
  require_matrix(place);
  const Dims& shape = operand(place).shape();
  if (shape[0] != shape[1])
    call().refuse<ShapeError>("{} is {}, but must be square.", name(place), to_string(shape));
}

void BlasJob::require_same_shape(std::size_t place, std::size_t other) const {
  if (operand(place).shape() == operand(other).shape()) return;
  call().refuse<ShapeError>(
      "{} is {} and {} is {}, but they must have one shape. Use reshape or broadcast_to.", name(place),
      to_string(operand(place).shape()), name(other), to_string(operand(other).shape()));
}

void BlasJob::require_beside(std::size_t place, Side side) const {
  require_square(0);
  require_rank(place, 1, 2, "a matrix or a vector");
  const bool left = side == Side::left;
  const std::int64_t order = operand(0).shape()[0];
  if (const std::int64_t extent = operand(place).shape()[left ? 0 : -1]; extent != order) {
    call().refuse<ShapeError>("{} has order {}, but {} has {} {}. On the {} side, they must be equal.",
                              name(0), order, name(place), extent, left ? "rows" : "columns",
                              left ? "left" : "right");
  }
}

std::complex<double> BlasJob::factor(const Scalar& number, const char* name, bool real) const {
  const DType dtype = compute_dtype(real ? part_dtype(execution.dtype()) : execution.dtype());
  std::complex<double> value;
  convert_element(call().constant(number, dtype, name).bytes.data(), dtype, &value, DType::c128);
  return value;
}

std::complex<double> BlasJob::beta(const Scalar& number, bool real) const {
  const std::complex<double> value = factor(number, "beta", real);
  if (value != 0.0 && !has_out_) {
    call().refuse<ConfigError>(
        "beta is {}, but there is no out for it to scale. Pass one, or leave beta at 0.", to_string(number));
  }
  return value;
}

void BlasJob::describe(const Names& names, std::array<std::int64_t, 3> sizes, Side side) {
  constexpr std::array named{DType::f32, DType::f64, DType::c64, DType::c128, DType::f16, DType::bf16};
  record_ = {names[std::find(named.begin(), named.end(), execution.dtype()) - named.begin()], sizes};
  record_.on_right = side == Side::right;
}

const Array& BlasJob::prepare(const Dims& shape, Written written) {
  written_ = written;
  prepare_plain(execution.dtype(), shape);
  const Matrix matrix = written.as_row ? matrix_of(result_).transposed() : matrix_of(result_);
  order_ = written.column_major ? Order::f : order_in_place(matrix, {}).value_or(order_to_pack(result_));
  return result_;
}

Matrix BlasJob::input(const Array& operand, Taken taken) {
  taken.conjugated = taken.conjugated && dtypes::complexes.has(operand.dtype());
  if (taken.conjugated && !taken.order) taken.order = opposite(order_);
  const std::optional<Order> stored = taken.order && taken.transposed ? opposite(*taken.order) : taken.order;

  const Array resident = execution.resident(operand);
  Array& usable = inputs_[input_count_++] = resident;
  if (!order_in_place(matrix_of(resident), stored) || !batch_runs_forwards(resident)) {
    usable = room_for(resident, stored.value_or(order_to_pack(resident)));
    pack(resident, usable);
  }
  Matrix matrix = matrix_of(usable);
  matrix.conjugated = taken.conjugated;
  return taken.transposed ? matrix.transposed() : matrix;
}

Matrix BlasJob::output(const Array& start) {
  const auto matrix = [this] {
    return written_.as_row ? matrix_of(output_array()).transposed() : matrix_of(output_array());
  };
  const Array initial = start.has_value() ? execution.resident(start) : start;
  const bool clashes = std::any_of(inputs_.begin(), inputs_.begin() + input_count_, [&](const Array& input) {
    return may_overlap(state_of(input), state_of(result_));
  });
  if (clashes || !matrix().lies_in(order_) || !batch_runs_forwards(result_)) {
    aside_ = room_for(result_, order_);
    if (initial.has_value()) pack(initial, aside_);
  } else if (initial.has_value()) {
    execution.copy(initial, result_);  // Not for the layout's sake, so not counted.
  }
  return matrix();
}

void BlasJob::pack(const Array& from, const Array& to) {
  execution.copy(from, to);
  execution.note_copy(to);
}

Array BlasJob::finish() {
  if (aside_.has_value()) pack(aside_, result_);
  const std::size_t operands = call().op->operand_count();
  for (std::size_t i = 0; i < operands; ++i) record_.orders[i] = order_letter(operand(i));
  if (result_.rank() > 0) record_.orders[operands] = order_letter(result_);
  if (record_.routine.ends_with("_batch")) {
    const Dims& shape = result_.shape();
    record_.items = std::accumulate(shape.begin(), shape.end() - 2, std::int64_t{1}, std::multiplies());
  }
  execution.note_blas(record_);
  return execution.finish();
}

void BlasJob::fail(std::int64_t info, std::string_view problem) {
  finish();
  report_before_throwing(call());
  throw LinalgError(fmt::format("{} at {}: {}", call().describe(), to_string(call().site), problem), info);
}

Array BlasJob::room_for(const Array& array, Order order) const {
  const Dims& shape = array.shape();
  Array room = execution.temporary(array.dtype(), shape, shape.size() > 2 ? Order::c : order);
  if (shape.size() <= 2 || order == Order::c) return room;
  Dims strides = room.strides();
  strides[-2] = 1;
  strides[-1] = shape[-2];
  return make_view(room, {shape, std::move(strides)});
}

}  // namespace opx::linalg
