#include "linalg/blas_job.hpp"

#include <algorithm>

#include "array/convert.hpp"
#include "executioner/planner.hpp"

namespace opx::linalg {
namespace {

/// A vector is a column.
Matrix matrix_of(const Array& array) {
  const ArrayState& state = state_of(array);
  const Layout& layout = state.layout;
  View view;
  point_at(view, state);
  if (layout.rank() == 1) return {view, layout.shape[0], 1, layout.strides[0], 1};
  return {view, layout.shape[0], layout.shape[1], layout.strides[0], layout.strides[1]};
}

}  // namespace

void BlasJob::require_matrix(std::size_t place, bool or_vector) const {
  const Dims& shape = call().inputs[place].array->shape();
  const char* const name = call().op->operands[place];
  if (shape.size() != 2 && !(or_vector && shape.size() == 1)) {
    call().refuse<ShapeError>("{} has rank {}, but must be a matrix{}. Give it two axes with reshape.", name,
                              shape.size(), or_vector ? " or a vector" : "");
  }
  if (*std::max_element(shape.begin(), shape.end()) > max_blas_extent) {
    call().refuse<ShapeError>("{} has an extent above {}, and BLAS counts in 32 bits. Work in slices.", name,
                              max_blas_extent);
  }
}

void BlasJob::require_square(std::size_t place) const {
  require_matrix(place);
  const Dims& shape = call().inputs[place].array->shape();
  if (shape[0] != shape[1])
    call().refuse<ShapeError>("{} is {}, but must be square.", call().op->operands[place], to_string(shape));
}

double BlasJob::number(const Scalar& number, const char* name) const {
  return element_as_double(call().constant(number, execution_.dtype(), name).bytes.data(),
                           execution_.dtype());
}

double BlasJob::alpha(const Scalar& number) const { return this->number(number, "alpha"); }

double BlasJob::beta(const Scalar& number) const {
  const double value = this->number(number, "beta");
  if (value != 0 && !has_out_)
    call().refuse<ConfigError>(
        "beta is {}, but there is no out for it to scale. Pass one, or leave beta at 0.", value);
  return value;
}

Matrix BlasJob::input(const Array& operand) {
  const Array resident = execution_.resident(operand);
  Array& usable = inputs_[input_count_++] = resident;
  if (!matrix_of(resident).suits_blas()) {
    usable = execution_.temporary(resident.dtype(), resident.shape(), resident.order());
    pack(resident, usable);
  }
  return matrix_of(usable);
}

Matrix BlasJob::output(const Array& start, bool as_row) {
  const Array initial = start.has_value() ? execution_.resident(start) : start;
  const bool clashes = std::any_of(inputs_.begin(), inputs_.begin() + input_count_, [&](const Array& input) {
    return may_overlap(state_of(input), state_of(result_));
  });
  if (clashes || !matrix_of(result_).suits_blas()) {
    aside_ = execution_.temporary(result_.dtype(), result_.shape(), result_.order());
    if (initial.has_value()) pack(initial, aside_);
  } else if (initial.has_value()) {
    execution_.copy(initial, result_);  // Not for the layout's sake, so not counted.
  }
  const Matrix matrix = matrix_of(aside_.has_value() ? aside_ : result_);
  return as_row && result_.rank() == 1 ? matrix.transposed() : matrix;
}

std::int64_t BlasJob::run(const BlasPlan& plan, std::array<std::string_view, 2> names,
                          std::array<std::int64_t, 3> sizes) {
  const std::int64_t info = result_.size() == 0 ? 0 : execution_.run(plan);
  if (aside_.has_value()) pack(aside_, result_);

  record_ = {names[execution_.dtype() == DType::f32 ? 0 : 1], sizes};
  const std::size_t operands = call().op->operand_count();
  for (std::size_t i = 0; i < operands; ++i) record_.orders[i] = order_letter(*call().inputs[i].array);
  record_.orders[operands] = order_letter(result_);
  execution_.note_blas(record_, copied_bytes_);
  return info;
}

void BlasJob::pack(const Array& from, const Array& to) {
  execution_.copy(from, to);
  copied_bytes_ += to.size() * size_of(to.dtype());
}

}  // namespace opx::linalg
