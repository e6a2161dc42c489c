#include "linalg/lapack_steps.hpp"

#include <algorithm>
#include <utility>

#include "backends/formula_id.hpp"
#include "executioner/device/residence.hpp"
#include "executioner/movement.hpp"
#include "linalg/small_calls.hpp"

namespace opx::linalg {

Array seen_from_host(BlasJob& job, const Array& array) {
  return is_cpu(job.execution.device()) ? array : host_copy(job.execution, array);
}

std::int64_t take_step(BlasJob& job, LapackPlan plan) {
  plan.items = job.items_of(plan.region.matrix);
  return plan.region.matrix.rows == 0 || plan.region.matrix.columns == 0 ? 0 : job.run(plan, false);
}

void require_countable_workspace(const BlasJob& job) {
  constexpr std::int64_t largest_order = 32'000;
  constexpr std::int64_t longest_side = std::int64_t{1} << 30;
  const Dims& shape = job.operand(0).shape();
  if (std::min(shape[-2], shape[-1]) <= largest_order && std::max(shape[-2], shape[-1]) <= longest_side)
    return;
  job.call().refuse<ShapeError>(
      "a's shorter side may be {} at most, and its longer {}: LAPACK counts its workspace in 32 bits.",
      largest_order, longest_side);
}

void require_converged(BlasJob& job, std::int64_t info) {
  if (info != 0)
    job.fail(info,
             fmt::format(
                 "the iteration failed to converge, with status {}.\nScale the matrix, or use a wider dtype.",
                 info));
}

void require_finite(BlasJob& job, std::size_t place, std::optional<Uplo> triangle) {
  const Array operand = job.resident(place);
  const Matrix matrix = matrix_of(operand);
  const std::int64_t found = take_step(job, {LapackStep::find_non_finite, {matrix, triangle}});
  if (found == 0) return;
  const Dims index = job.index_in(place, (found - 1) / matrix.columns, (found - 1) % matrix.columns);
  job.fail(-1 - static_cast<std::int64_t>(place),
           fmt::format("{}{} is NaN or infinite.\nOPX_MODE=any_panic finds the op that made it.",
                       job.name(place), to_string(index)));
}

void require_regular(BlasJob& job, std::int64_t zero_pivot) {
  if (zero_pivot == 0) return;
  job.fail(zero_pivot,
           fmt::format("the matrix is singular: its pivot {}, counted from 1, is 0, and so is its reciprocal "
                       "condition number.\nLook for a row or column that depends on others; matrix_rank "
                       "counts those that don't. lstsq and pinv take such a matrix.",
                       zero_pivot));
}

void require_no_overflow(BlasJob& job, const Matrix& factor) {
  if (take_step(job, {LapackStep::find_non_finite, {factor}}) != 0)
    job.fail(job.operand(0).shape()[-1] + 1,
             "the matrix's factors overflow: its values are too large, or a pivot is too small to divide "
             "by.\nScale it, or use a wider dtype.");
}

Array parts_of_elements(const Array& matrix) {
  const bool complex = dtypes::complexes.has(matrix.dtype());
  const Array real = complex ? part_of(matrix, ComplexPart::real) : matrix;
  Dims shape = real.shape();
  Dims strides = real.strides();
  shape.push_back(complex ? 2 : 1);
  strides.push_back(1);
  return make_view(real, {std::move(shape), std::move(strides)});
}

Array reduce_parts(BlasJob& job, Reduction reduction, const Array& matrix, Over over) {
  const DType dtype = state_of(matrix).dtype;
  const std::int64_t parts = dtypes::complexes.has(dtype) ? 2 : 1;
  const Array complex_parts = parts > 1 ? part_of(matrix, ComplexPart::real) : Array();
  const Array& real = parts > 1 ? complex_parts : matrix;
  const Matrix a = matrix_of(real);
  const bool by_column = over == Over::each_column;
  Array reduced =
      job.execution.temporary(part_dtype(dtype), shape_like(matrix, by_column ? a.columns : 1, 1), Order::c);
  const auto reduce = [&](AxisMask axes, Layout&& layout) {
    job.execution.reduce_unchecked({.reduction = reduction, .compute = part_dtype(dtype)}, axes,
                                   make_view(real, std::move(layout)), {}, reduced);
  };
  // Each view has the result's axes, and then those that are reduced.
  const std::int64_t kept = by_column ? a.columns : 1;
  const std::int64_t joined = by_column ? 1 : a.columns;
  if (layout_of(matrix).rank() > 2) {
    reduce(0b111000, {{items_in(matrix), kept, 1, joined, a.rows, parts},
                      {a.item_stride, a.column_stride, 1, a.column_stride, a.row_stride, 1}});
  } else {
    reduce(0b11100,
           {{kept, 1, joined, a.rows, parts}, {a.column_stride, 1, a.column_stride, a.row_stride, 1}});
  }
  return reduced;
}

Array moduli_if_complex(BlasJob& job, const Array& matrix) {
  if (!dtypes::complexes.has(matrix.dtype())) return matrix;
  Array moduli = job.execution.temporary(part_dtype(matrix.dtype()), matrix.shape(), Order::c);
  job.execution.map_unchecked(mapping_of<formulas::Abs>(), {matrix}, moduli);
  return moduli;
}

double ColumnSums::norm(std::int64_t item) const {
  if (!host.has_value()) return 0;
  const Matrix sums = matrix_of(host).item(item);
  double found = 0;
  for (std::int64_t i = 0; i < sums.rows && !std::isnan(found); ++i)
    found = std::max(read_element(sums, i, 0).real(), found);
  return found;
}

ColumnSums column_sums(BlasJob& job, const Array& matrix) {
  ColumnSums found;
  if (layout_of(matrix).size == 0) return found;
  found.host = reduce_parts(job, Reduction::norm1, matrix, Over::each_column);
  if (!is_cpu(job.execution.device())) found.host = host_copy(job.execution, found.host);
  const Matrix all{matrix_of(found.host).view, layout_of(found.host).size, 1, 1};
  const FloatRange range(all.view.dtype);
  for (std::int64_t i = 0; i < all.rows; ++i) {
    const double sum = read_element(all, i, 0).real();
    if (sum > 0) found.least = std::min(found.least, sum);
    found.greatest = std::max(found.greatest, sum);
    found.are_safe = found.are_safe && range.is_safe(sum);
  }
  return found;
}

ColumnSums finite_column_sums(BlasJob& job, std::size_t place) {
  ColumnSums sums = column_sums(job, job.resident(place));
  if (!sums.are_safe) require_finite(job, place);
  return sums;
}

bool has_safe_diagonal(BlasJob& job, const Array& matrix) {
  if (matrix.size() == 0) return true;
  const HostDiagonals diagonals(job, matrix);
  const FloatRange range(matrix.dtype());
  for (std::int64_t item = 0, items = items_in(matrix); item < items; ++item) {
    const Matrix diagonal = diagonals.all.item(item);
    for (std::int64_t i = 0; i < diagonal.rows; ++i) {
      const double magnitude = magnitude_of(read_element(diagonal, i, 0));
      if (magnitude == 0 || !range.is_safe(magnitude)) return false;
    }
  }
  return true;
}

HostDiagonals::HostDiagonals(BlasJob& job, const Array& matrix)
    : copy(is_cpu(job.execution.device()) ? Array() : host_copy(job.execution, diagonal_of(matrix))),
      all(copy.has_value() ? matrix_of(copy) : matrix_of(matrix).diagonal()) {}

Array corner(const Array& matrix, std::int64_t rows, std::int64_t columns) {
  return make_view(matrix, {shape_like(matrix, rows, columns), matrix.strides()});
}

Array diagonal_of(const Array& matrix) {
  const Matrix diagonal = matrix_of(matrix).diagonal();
  Dims strides = matrix.strides();
  strides[-2] = diagonal.row_stride;
  return make_view(matrix, {shape_like(matrix, diagonal.rows, 1), std::move(strides)});
}

void make_identity(BlasJob& job, const Array& matrix) {
  fill_unchecked(job.execution, matrix, 0);
  fill_unchecked(job.execution, diagonal_of(matrix), 1);
}

Array column_major(const BlasJob& job, const Dims& shape, std::optional<DType> of_dtype) {
  const DType dtype = of_dtype.value_or(job.execution.dtype());
  // LAPACK multiplies by rows of the matrix. See "OpenBLAS's complex gemv" in
  // backends/cpu/linalg/blas_driver.cpp.
  const bool needs_spare = dtypes::complexes.has(dtype) && is_cpu(job.execution.device());
  if (!needs_spare && shape.size() == 2) return job.execution.temporary(dtype, shape, Order::f);
  if (const auto problem = shape_problem(shape)) job.call().refuse<ShapeError>("{}", *problem);
  const std::int64_t rows = shape[-2];
  const std::int64_t columns = shape[-1];
  Layout layout =
      shape.size() == 2 ? dense_layout(shape, Order::f) : Layout(shape, {rows * columns, 1, rows});
  const std::int64_t spare = needs_spare ? std::min(rows, columns) : 0;
  const Array storage = job.execution.temporary(dtype, {layout.size + spare}, Order::c);
  return make_view(storage, std::move(layout));
}

Array working_copy(BlasJob& job, const Array& a, std::int64_t columns) {
  const Matrix given = matrix_of(a);
  Array work = column_major(job, shape_like(a, given.rows, columns), a.dtype());
  const Array front = columns == given.columns ? work : corner(work, given.rows, given.columns);
  if (given.column_major()) {
    job.execution.copy(a, front);
  } else {
    job.pack(a, front);
  }
  return work;
}

void multiply_items(BlasJob& job, BlasPlan plan) {
  plan.batch.items = job.items_of(plan.c);
  if (plan.c.rows > 0 && plan.c.columns > 0 && !try_small_product(job, plan)) job.run(plan, false);
}

Array host_array(const BlasJob& job, const Dims& shape, std::optional<DType> dtype) {
  return allocate(dtype.value_or(job.execution.dtype()), shape, Order::c, Device::cpu(), job.call().op->name,
                  job.call().site);
}

Array to_device(const BlasJob& job, const Array& host) {
  const Device device = job.execution.device();
  if (is_cpu(device)) return host;
  return on_behalf_of(job.call().op->name, job.call().site,
                      [&] { return stage(host, device, job.call().site); });
}

void write_numbers(BlasJob& job, const Array& z, const std::function<Wide(std::int64_t item)>& number) {
  const Array host = host_array(job, z.shape(), z.dtype());
  const Matrix all = matrix_of(host);
  for (std::int64_t item = 0; item < job.items(); ++item) write_element(all.item(item), 0, 0, number(item));
  job.execution.copy(to_device(job, host), z);
}

void inspect_result(BlasJob& job) { job.execution.inspect(job.output_array()); }

}  // namespace opx::linalg
