// This file defines BLAS's triangular solves.

#include <array>
#include <utility>

#include "linalg/batch_axes.hpp"
#include "linalg/rows.hpp"
#include "linalg/small_calls.hpp"

namespace opx::linalg {
namespace {

constexpr std::array substitution_rows{
    library_routine({.name = "linalg.trsv",
                     .operands = {"a", "b"},
                     .by_name = calling<trsv>,
                     .nd4j = "trsv",
                     .summary = "Solves a triangular system for one vector",
                     .causes = causes::substitution,
                     .flops = flops::trsv,
                     .sharding = Sharding::by_item,
                     .items = {.ranks = {2, 1}}}),
    library_routine({.name = "linalg.trsm",
                     .operands = {"a", "b"},
                     .by_name = calling<trsm>,
                     .nd4j = "trsm",
                     .summary = "Solves a triangular system",
                     .causes = causes::substitution,
                     .flops = flops::trsm,
                     .sharding = Sharding::trsm}),
};

const OpFamily substitution_family(substitution_rows);

void solve_triangular(BlasJob& job, const BatchAxes& batch, const TrsmOptions& options) {
  // A system on the right is the transpose of one on the left.
  const bool on_right = options.side == Side::right;
  const bool transposes_a = options.trans != on_right;
  const SystemCall system{.routine = cpu::SmallRoutine::trsm,
                          .transposes_a = transposes_a,
                          .transposes_b = on_right && batch.item_rank(1) > 1,
                          .uplo = transposes_a ? opposite(options.uplo) : options.uplo,
                          .unit_diagonal = options.unit_diagonal,
                          .alpha = job.factor(options.alpha, "alpha").real()};
  batch.prepare_like(1, {.as_row = batch.item_rank(1) == 1 && on_right});
  solve_each_run(batch, system, [&](BlasJob& run) {
    BlasPlan plan = triangular_plan(job, Routine::trsm, options);
    plan.a = run.input(run.operand(0), {options.trans, options.conjugate});
    run_plan(run, plan, run.operand(1));
  });
}

}  // namespace

Array trsv(const Array& a, const Array& b, const TrsvOptions& options, Site site) {
  return dispatch_routine({&row(substitution_rows, "linalg.trsv"), site, {a, b}}, options, [&](BlasJob& job) {
    // Beside one matrix, a b of rank 2 is more likely meant for trsm than as a batch.
    job.require_square(0, Batched::yes);
    if (a.rank() == 2 && b.rank() > 1) {
      job.call().refuse<ShapeError>(
          "b has rank {}, but must be a vector. For many vectors use trsm, which takes them as b's columns: "
          "pass b.swapaxes(-2, -1) if they are its rows.",
          b.rank());
    }
    job.require_rank(1, 1, max_rank, "a vector, or a batch of them");
    if (b.shape()[-1] != a.shape()[-1]) {
      job.call().refuse<ShapeError>("a has order {}, but b's last axis has {} elements. They must be equal.",
                                    a.shape()[-1], b.shape()[-1]);
    }
    job.describe({"strsv", "dtrsv", "ctrsv", "ztrsv"}, {no_size, b.shape()[-1], no_size});
    solve_triangular(job, BatchAxes(job, 1),
                     {.uplo = options.uplo,
                      .trans = options.trans,
                      .unit_diagonal = options.unit_diagonal,
                      .conjugate = options.conjugate});
  });
}

Array trsm(const Array& a, const Array& b, const TrsmOptions& options, Site site) {
  return dispatch_routine({&row(substitution_rows, "linalg.trsm"), site, {a, b}}, options, [&](BlasJob& job) {
    job.require_beside(1, options.side, Batched::yes);
    Matrix sides = matrix_of(b);
    if (options.side == Side::right && b.rank() == 1) std::swap(sides.rows, sides.columns);
    job.describe({"strsm", "dtrsm", "ctrsm", "ztrsm"}, {sides.rows, sides.columns, no_size}, options.side);
    solve_triangular(job, BatchAxes(job), options);
  });
}

}  // namespace opx::linalg
