// This file defines the products that NumPy has and BLAS lacks.

#include <algorithm>
#include <array>
#include <utility>

#include "backends/formula_id.hpp"
#include "executioner/movement.hpp"
#include "linalg/lapack_steps.hpp"
#include "linalg/powers.hpp"
#include "linalg/rows.hpp"
#include "linalg/systems.hpp"

namespace opx::linalg {
namespace {

constexpr std::array numpy_product_rows{
    own_routine({.name = "linalg.cross",
                 .operands = {"x", "y"},
                 .by_name = calling<cross>,
                 .summary = "The cross product of vectors of 3 elements",
                 .sharding = Sharding::along_axis},
                dtypes::floats),
    library_routine({.name = "linalg.tensordot",
                     .operands = {"a", "b"},
                     .takes_mixed_orders = true,
                     .by_name = calling<tensordot>,
                     .summary = "The sum of a * b over pairs of axes, or with none the outer product",
                     .flops = flops::gemm},
                    dtypes::inexact),
    library_routine({.name = "linalg.matrix_power",
                     .operands = {"a"},
                     .argument = "n",
                     .by_name = calling<matrix_power>,
                     .summary = "A square matrix to a whole power",
                     .sharding = Sharding::by_item}),
};

const OpFamily numpy_product_family(numpy_product_rows);

/// An operand of tensordot, whose axes are split into those that are kept and those that are summed.
class Contracted {
 public:
  Contracted(const BlasJob& job, std::size_t place, const Dims& axes) : place_(place) {
    const Dims& shape = job.operand(place).shape();
    AxisMask seen = 0;
    for (const std::int64_t given : axes) {
      const std::size_t axis = checked_axis(job.call(), given, shape.size());
      if (has_axis(seen, axis))
        job.call().refuse<ShapeError>("{}_axes names axis {} twice. Name each once.", job.name(place), axis);
      seen |= AxisMask{1} << axis;
      summed_axes_.push_back(static_cast<std::int64_t>(axis));
      summed.push_back(shape[axis]);
      columns *= shape[axis];
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (has_axis(seen, axis)) continue;
      kept_axes_.push_back(static_cast<std::int64_t>(axis));
      kept.push_back(shape[axis]);
      rows *= shape[axis];
    }
    require_blas_extent(job.call(), std::max(rows, columns), std::string("as a matrix, ") + job.name(place));
  }

  /// Returns a matrix with a row for each kept index. It is a view if the layout allows.
  [[nodiscard]] Array as_matrix(BlasJob& job) const {
    Dims axes = kept_axes_;
    for (const std::int64_t axis : summed_axes_) axes.push_back(axis);
    return reshaped_or_copied(job.execution, job.resident(place_).permute(axes), {rows, columns});
  }

  /// The extents of the two kinds of axes, and their products.
  Dims kept;
  Dims summed;
  std::int64_t rows = 1;
  std::int64_t columns = 1;

 private:
  std::size_t place_;
  Dims kept_axes_;
  Dims summed_axes_;
};

std::pair<Dims, Dims> axes_to_contract(const BlasJob& job, const TensordotOptions& options) {
  if (options.a_axes.listed() || options.b_axes.listed())
    return {options.a_axes.listed().value_or(Dims()), options.b_axes.listed().value_or(Dims())};
  const auto most =
      static_cast<std::int64_t>(std::min(job.operand(0).shape().size(), job.operand(1).shape().size()));
  if (options.axes < 0 || options.axes > most)
    job.call().refuse<ShapeError>("axes is {}, but must lie from 0 to {}, the lesser rank.", options.axes,
                                  most);
  std::pair<Dims, Dims> axes;
  for (std::int64_t i = 0; i < options.axes; ++i) {
    axes.first.push_back(i - options.axes);
    axes.second.push_back(i);
  }
  return axes;
}

}  // namespace

// Each element is a dot product of two pairs, so that it doesn't overflow on the way to a result that fits.
Array cross(const Array& x, const Array& y, const CrossOptions& options, Site site) {
  return dispatch({&row(numpy_product_rows, "linalg.cross"), site, {x, y}}, options,
                  [&](Execution& execution) {
                    const Dims shape = execution.broadcast_shape();
                    const std::size_t axis = checked_axis(execution.call(), options.axis, shape.size());
                    const std::size_t from_end = shape.size() - axis;
                    for (const Array* const operand : {&x, &y}) {
                      const Dims& own = operand->shape();
                      if (own.size() < from_end || own[own.size() - from_end] != 3)
                        execution.call().refuse<ShapeError>(
                            "{} must have 3 elements along axis {}. Name the axis of the vectors.",
                            operand == &x ? "x" : "y", options.axis);
                    }
                    Dims of_pairs{2};
                    for (const std::int64_t extent : shape) of_pairs.push_back(extent);
                    if (execution.prepare(x.dtype(), shape).size() == 0) return;
                    const Array left = execution.temporary(x.dtype(), of_pairs, Order::c);
                    const Array right = execution.temporary(x.dtype(), of_pairs, Order::c);
                    // Element i of the term gets element (i + shift) % 3 of the operand.
                    const auto fill = [&](const Array& term, const Array& operand, std::int64_t shift,
                                          const Mapping& mapping) {
                      const Array from = execution.resident(operand).broadcast_to(shape);
                      execution.map_unchecked(mapping, {stretch_of(from, axis, shift, 3 - shift)},
                                              stretch_of(term, axis, 0, 3 - shift));
                      execution.map_unchecked(mapping, {stretch_of(from, axis, 0, shift)},
                                              stretch_of(term, axis, 3 - shift, shift));
                    };
                    fill(left[0], x, 1, {});
                    fill(right[0], y, 2, {});
                    fill(left[1], x, 2, {});
                    fill(right[1], y, 1, mapping_of<formulas::Negative>());
                    execution.reduce({.reduction = Reduction::summation,
                                      .compute = compute_dtype(x.dtype()),
                                      .summation = formula_id<formulas::Dot>},
                                     1, left, right);
                  });
}

Array tensordot(const Array& a, const Array& b, const TensordotOptions& options, Site site) {
  return dispatch_routine(
      {&row(numpy_product_rows, "linalg.tensordot"), site, {a, b}}, options, [&](BlasJob& job) {
        const auto [a_axes, b_axes] = axes_to_contract(job, options);
        const Contracted left(job, 0, a_axes);
        const Contracted right(job, 1, b_axes);
        if (left.summed != right.summed) {
          job.call().refuse<ShapeError>(
              "the axes to sum are {} in a and {} in b, but their extents must be equal, pair by pair.",
              to_string(left.summed), to_string(right.summed));
        }
        Dims shape = left.kept;
        for (const std::int64_t extent : right.kept) shape.push_back(extent);
        job.describe({"sgemm", "dgemm", "cgemm", "zgemm", "hgemm", "bgemm"},
                     {left.rows, right.rows, left.columns});
        const Array& z = job.prepare_plain(a.dtype(), shape, Order::c);
        if (a.size() == 0 || b.size() == 0) return fill_unchecked(job.execution, z, 0);
        job.run(BlasPlan{.a = job.input(left.as_matrix(job)),
                         .b = job.input(right.as_matrix(job), {.transposed = true}),
                         .c = matrix_of(make_view(z, dense_layout({left.rows, right.rows}, Order::c))),
                         .order = Order::c});
      });
}

Array matrix_power(const Array& a, std::int64_t n, const MatrixOptions& options, Site site) {
  const Call call{&row(numpy_product_rows, "linalg.matrix_power"), site, {a}};
  return dispatch_routine(call, options.out, OptionsRef(options, n), [&](BlasJob& job) {
    job.require_square(0, Batched::yes);
    const BatchAxes batch(job);
    if (job.prepare(a.shape()).size() == 0) return;
    batch.for_each_run([&](BlasJob& run) {
      if (n == 0) return make_identity(run, run.output_array());
      n < 0 ? factorise_and_solve(run, std::nullopt) : require_finite(run, 0);
      const auto power = static_cast<std::uint64_t>(n);
      const Array made =
          n < 0 ? power_of(run, run.output_array(), 0 - power) : power_of(run, run.resident(0), power);
      run.execution.copy(made, run.output_array());
    });
    inspect_result(job);
  });
}

}  // namespace opx::linalg
