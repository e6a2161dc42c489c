// This file defines the ops on the triangles and diagonals of the last two axes.

#include <algorithm>

#include "backends/formula_id.hpp"
#include "executioner/dispatch.hpp"
#include "executioner/options/by_name.hpp"
#include "ops/indexing/steps.hpp"
#include "ops/reduce/reduction_op.hpp"
#include "opx/shapes.hpp"

namespace opx {
namespace {

constexpr std::array diagonal_rows{
    moving({.name = "tril",
            .only_copies = true,
            .by_name = calling<tril>,
            .summary = "The lower triangle, with zeros above it",
            .sharding = Sharding::by_item}),
    moving({.name = "triu",
            .only_copies = true,
            .by_name = calling<triu>,
            .summary = "The upper triangle, with zeros below it",
            .sharding = Sharding::by_item}),
    moving({.name = "diag",
            .only_copies = true,
            .by_name = calling<diag>,
            .nd4j = "Diag, DiagPart",
            .summary = "The diagonal matrix of a vector, or the diagonal of a matrix"}),
    Op{.name = "trace",
       .op_class = OpClass::reduce,
       .dtypes = dtypes::storable,
       .by_name = calling<trace>,
       .nd4j = "Trace",
       .summary = "The sum of a diagonal of the last two axes",
       .causes = causes::addition,
       .sharding = Sharding::by_item},
};

const OpFamily diagonal_family(diagonal_rows);

void require_matrices(const Call& call, const Array& x) {
  if (x.rank() < 2) call.refuse<ShapeError>("x needs two axes. Use reshape, or broadcast_to, to add one.");
}

Array run_triangle(const Call& call, bool is_lower, const DiagonalOptions& options) {
  return dispatch(call, options, [&](Execution& execution) {
    const Array& x = *call.inputs[0].array;
    require_matrices(call, x);
    if (execution.prepare(x.dtype(), x.shape()).size() == 0) return;
    // The mask is constant along each diagonal, so it is a view of one flag for each, from the lowest on.
    const std::int64_t rows = x.shape()[-2];
    const std::int64_t columns = x.shape()[-1];
    const Array flags = execution.temporary(DType::boolean, {rows + columns - 1}, Order::c);
    const std::int64_t below = std::clamp<std::int64_t>(
        std::clamp(options.k, -rows, columns) + rows - (is_lower ? 0 : 1), 0, flags.size());
    fill_unchecked(execution, stretch_of(flags, 0, 0, below), is_lower);
    fill_unchecked(execution, stretch_of(flags, 0, below, flags.size() - below), !is_lower);
    execution.map(mapping_of<formulas::Where>(),
                  {execution.source(0), Constant{}, make_view(flags, {{rows, columns}, {-1, 1}}, rows - 1)});
  });
}

}  // namespace

Array tril(const Array& x, const DiagonalOptions& options, Site site) {
  return run_triangle({&row(diagonal_rows, "tril"), site, {x}}, true, options);
}

Array triu(const Array& x, const DiagonalOptions& options, Site site) {
  return run_triangle({&row(diagonal_rows, "triu"), site, {x}}, false, options);
}

Array diag(const Array& x, const DiagonalOptions& options, Site site) {
  return dispatch({&row(diagonal_rows, "diag"), site, {x}}, options, [&](Execution& execution) {
    if (x.rank() == 2) {
      execution.note_reach(execution.prepare(x.dtype(), x.diagonal(options.k, site).shape()).size());
      return execution.map({}, {execution.resident(x).diagonal(options.k, site)});
    }
    if (x.rank() != 1) {
      execution.call().refuse<ShapeError>(
          "x must be a vector or a matrix. For a stack of matrices, read or write their diagonal().");
    }
    // A k beyond this limit makes the matrix too large anyway.
    constexpr std::int64_t farthest = std::int64_t{1} << 60U;
    const std::int64_t side = x.size() + std::abs(std::clamp(options.k, -farthest, farthest));
    const Array& z = execution.prepare(x.dtype(), {side, side}, Order::c);
    const Array source = execution.resident(x);
    write_clear(execution, z, may_overlap(source, z), [&](const Array& target) {
      fill_unchecked(execution, target, 0);
      execution.map_unchecked({}, {source}, target.diagonal(options.k, site));
    });
  });
}

Array trace(const Array& x, const DiagonalOptions& options, Site site) {
  return dispatch({&row(diagonal_rows, "trace"), site, {x}}, options, [&](Execution& execution) {
    require_matrices(execution.call(), x);
    const std::size_t axis = x.shape().size() - 2;
    const DType total = result_dtype(Gives::total, x.dtype());
    const Array& z = execution.prepare(total, spliced(x.shape(), axis, 2, {}));
    const Array terms = execution.resident(x).diagonal(options.k, site);
    execution.note_reach(std::max(terms.size(), z.size()));
    if (!dtypes::complexes.has(total))
      return execution.reduce({.compute = compute_dtype(total)}, AxisMask{1} << axis, terms);
    execution.reduce({.reduction = Reduction::summation,
                      .compute = float_arithmetic(total, total),
                      .summation = formula_id<formulas::ComplexSum>},
                     AxisMask{1} << axis, part_of(terms, ComplexPart::real),
                     part_of(terms, ComplexPart::imaginary));
  });
}

}  // namespace opx
