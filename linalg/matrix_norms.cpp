// This file defines matrix_norm, and rcond, which is made of two such norms.

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "backends/wide_matrix.hpp"
#include "executioner/movement.hpp"
#include "linalg/normalised.hpp"
#include "linalg/rows.hpp"
#include "linalg/svd.hpp"
#include "linalg/triangles.hpp"

namespace opx::linalg {
namespace {

constexpr std::array matrix_norm_rows{
    library_routine({.name = "linalg.matrix_norm",
                     .operands = {"a"},
                     .by_name = calling<matrix_norm>,
                     .summary = "The Frobenius, nuclear, 1, 2 or infinity norm of a matrix",
                     .sharding = Sharding::by_item}),
    library_routine({.name = "linalg.rcond",
                     .operands = {"a"},
                     .by_name = calling<rcond>,
                     .summary = "The reciprocal condition number in the 1-norm",
                     .flops = flops::gesv,
                     .sharding = Sharding::by_item}),
};

const OpFamily matrix_norm_family(matrix_norm_rows);

/// A norm is one reduction of some numbers that the matrix has.
struct NormKind {
  enum class Of : std::uint8_t { elements, column_sums, row_sums, singular_values };

  std::string_view ord;
  Reduction reduction;
  Of of;
};

constexpr std::array<NormKind, 8> norm_kinds{{{"fro", Reduction::norm2, NormKind::Of::elements},
                                              {"nuc", Reduction::norm1, NormKind::Of::singular_values},
                                              {"1", Reduction::norm_max, NormKind::Of::column_sums},
                                              {"2", Reduction::norm_max, NormKind::Of::singular_values},
                                              {"inf", Reduction::norm_max, NormKind::Of::row_sums},
                                              {"-1", Reduction::norm_min, NormKind::Of::column_sums},
                                              {"-2", Reduction::norm_min, NormKind::Of::singular_values},
                                              {"-inf", Reduction::norm_min, NormKind::Of::row_sums}}};

Array numbers_for_norm(BlasJob& job, NormKind::Of of) {
  Array a = job.resident(0);
  if (of == NormKind::Of::elements) return a;
  if (of == NormKind::Of::singular_values) {
    require_finite(job, 0);
    return decompose(job, a, {.vectors = false}).s;
  }
  const Array moduli = moduli_if_complex(job, of == NormKind::Of::row_sums ? transposed_items(a) : a);
  return reduce_parts(job, Reduction::norm1, moduli, Over::each_column);
}

/// The inverse is computed in full, so the result is no estimate.
void write_reciprocal_conditions(BlasJob& job) {
  const Normalised a(job, 0, Over::whole_matrix);
  const Array& lu = a.matrix();
  const ColumnSums sums = column_sums(job, moduli_if_complex(job, lu));
  const Array pivots = job.execution.temporary(DType::i64, shape_like(lu, lu.shape()[-1], 1), Order::c);
  take_step(job, {LapackStep::getrf, {matrix_of(lu)}, matrix_of(pivots)});
  const Array inverses = column_major(job, lu.shape());
  make_identity(job, inverses);
  // Dividing by a pivot of 0 leaves a NaN or Inf in that item's inverse, and so in its norm.
  Triangles::of_lu(matrix_of(lu), matrix_of(pivots)).solve(job, matrix_of(inverses), Order::f);
  const ColumnSums of_inverses = column_sums(job, moduli_if_complex(job, inverses));
  write_numbers(job, job.output_array(), [&](std::int64_t item) {
    const double norm = of_inverses.norm(item);
    return std::isfinite(norm) && norm > 0 ? std::min(1 / sums.norm(item) / norm, 1.0) : 0;
  });
}

}  // namespace

Array matrix_norm(const Array& a, const MatrixNormOptions& options, Site site) {
  return dispatch_routine(
      {&row(matrix_norm_rows, "linalg.matrix_norm"), site, {a}}, options, [&](BlasJob& job) {
        job.require_matrices(0);
        const auto* const kind = std::ranges::find(norm_kinds, options.ord, &NormKind::ord);
        if (kind == norm_kinds.end()) {
          job.call().refuse<ConfigError>(
              R"(ord is "{}", but must be "fro", "nuc", "1", "2", "inf", "-1", "-2" or "-inf".)",
              options.ord);
        }
        if (kind->of == NormKind::Of::singular_values) begin_svd(job);
        const BatchAxes batch(job);
        const Dims item = options.keep_dims ? Dims{1, 1} : Dims();
        const Array& z = job.prepare_plain(part_dtype(a.dtype()), batch.shape_with(item), Order::c);
        if (a.size() == 0) return fill_unchecked(job.execution, z, 0);
        // An item's greatest part is a NaN or Inf only if it has one, which tells a panic what was inherited.
        const Array greatest = job.execution.watches() ? batch.further_result(z.dtype(), item) : Array();
        batch.for_each_run([&](BlasJob& run) {
          const Array norms =
              reduce_parts(run, kind->reduction, numbers_for_norm(run, kind->of), Over::whole_matrix);
          run.execution.copy(norms, as_matrices(run.output_array()));
          if (greatest.has_value())
            run.execution.copy(reduce_parts(run, Reduction::norm_max, run.resident(0), Over::whole_matrix),
                               batch.part_for(run, greatest));
        });
        if (greatest.has_value()) job.execution.inspect(z, {greatest});
      });
}

Array rcond(const Array& a, const MatrixOptions& options, Site site) {
  return dispatch_routine({&row(matrix_norm_rows, "linalg.rcond"), site, {a}}, options, [&](BlasJob& job) {
    job.require_square(0, Batched::yes);
    const BatchAxes batch(job);
    job.describe({"sgesv", "dgesv", "cgesv", "zgesv"}, {a.shape()[-1], a.shape()[-1], no_size});
    const Array& z = job.prepare_plain(part_dtype(a.dtype()), batch.shape_with({}), Order::c);
    if (a.size() == 0) return fill_unchecked(job.execution, z, 1);
    batch.for_each_run([](BlasJob& run) { write_reciprocal_conditions(run); });
  });
}

}  // namespace opx::linalg
