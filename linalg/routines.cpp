// BLAS and LAPACK: their rows of the op table, their shape rules, and their public functions.

#include <array>

#include "executioner/named_call.hpp"
#include "executioner/panic.hpp"
#include "linalg/blas_job.hpp"
#include "opx/linalg.hpp"

namespace opx::linalg {
namespace {

constexpr std::int64_t no_size = -1;

Array run_iamax(const Op& op, const Array& x, const Site& site) {
  Execution execution({&op, site, {x}});
  if (x.size() == 0)
    execution.call().refuse<ShapeError>("x is empty, and there is no iamax of nothing. Check size() first.");
  execution.prepare(DType::i64, {});
  // Our own kernel, since BLAS libraries differ on NaN and ties, and have none for f16.
  execution.reduce({.reduction = Reduction::argamax, .compute = compute_dtype(x.dtype())}, ~AxisMask{0},
                   execution.resident(x));
  const char* const wide_name = x.dtype() == DType::f32 ? "isamax" : "idamax";
  const profiler::BlasCall record{
      x.dtype() == DType::f16 ? "ihamax" : wide_name, {no_size, x.size(), no_size}, {order_letter(x)}};
  execution.note_blas(record, 0);
  return execution.finish();
}

Results iamax_by_name(NamedCall& call) {
  call.check_all_read();
  return run_iamax(call.op, call.array(0), call.site);
}

Results syrk_by_name(NamedCall& call) {
  SyrkOptions options;
  call.read("uplo", options.uplo);
  call.read("trans", options.trans);
  call.read("alpha", options.alpha);
  call.read("beta", options.beta);
  call.read("out", options.out);
  call.check_all_read();
  return syrk(call.array(0), options, call.site);
}

Results potrf_by_name(NamedCall& call) {
  PotrfOptions options;
  call.read("uplo", options.uplo);
  call.read("out", options.out);
  call.check_all_read();
  return potrf(call.array(0), options, call.site);
}

Results trsm_by_name(NamedCall& call) {
  TrsmOptions options;
  call.read("side", options.side);
  call.read("uplo", options.uplo);
  call.read("trans", options.trans);
  call.read("unit_diagonal", options.unit_diagonal);
  call.read("alpha", options.alpha);
  call.read("out", options.out);
  call.check_all_read();
  return trsm(call.array(0), call.array(1), options, call.site);
}

Results gemm_by_name(NamedCall& call) {
  GemmOptions options;
  call.read("alpha", options.alpha);
  call.read("beta", options.beta);
  call.read("out", options.out);
  call.check_all_read();
  return gemm(call.array(0), call.array(1), options, call.site);
}

consteval Op routine(Op op) {
  op.op_class = OpClass::linalg;
  op.needs_linalg_libraries = op.by_name != iamax_by_name;
  op.dtypes = op.dtypes | DTypeSet{DType::f32, DType::f64};
  return op;
}

constexpr std::array rows{
    routine({.name = "linalg.iamax",
             .dtypes = {DType::f16},
             .by_name = iamax_by_name,
             .nd4j = "iamax",
             .summary = "The first position of the greatest magnitude"}),
    routine({.name = "linalg.syrk",
             .operands = {"a"},
             .by_name = syrk_by_name,
             .nd4j = "syrk",
             .summary = "A matrix times its own transpose"}),
    routine({.name = "linalg.potrf",
             .operands = {"a"},
             .by_name = potrf_by_name,
             .nd4j = "potrf",
             .summary = "The Cholesky factor"}),
    routine({.name = "linalg.trsm",
             .operands = {"a", "b"},
             .by_name = trsm_by_name,
             .nd4j = "trsm",
             .summary = "Solves a triangular system"}),
    routine({.name = "linalg.gemm",
             .operands = {"a", "b"},
             .takes_mixed_orders = true,
             .by_name = gemm_by_name,
             .nd4j = "gemm",
             .summary = "The matrix product"}),
};

const OpFamily family(rows);

}  // namespace

std::int64_t iamax(const Array& x, Site site) {
  return run_iamax(row(rows, "linalg.iamax"), x, site).item<std::int64_t>(site);
}

Array syrk(const Array& a, const SyrkOptions& options, Site site) {
  BlasJob job({&row(rows, "linalg.syrk"), site, {a}}, options.out);
  job.require_matrix(0);
  BlasPlan plan{.routine = Routine::syrk,
                .uplo = options.uplo,
                .mirror = !options.out.has_value(),
                .alpha = job.alpha(options.alpha),
                .beta = job.beta(options.beta)};
  const std::int64_t n = a.shape()[options.trans ? 1 : 0];
  job.prepare({n, n});
  plan.a = options.trans ? job.input(a).transposed() : job.input(a);
  plan.c = job.output(options.out);  // Even with beta = 0: the other triangle must survive packing.
  job.run(plan, {"ssyrk", "dsyrk"}, {no_size, n, plan.a.columns});
  return job.finish();
}

Array potrf(const Array& a, const PotrfOptions& options, Site site) {
  BlasJob job({&row(rows, "linalg.potrf"), site, {a}}, options.out);
  job.require_square(0);
  job.prepare(a.shape());
  const BlasPlan plan{.routine = Routine::potrf, .c = job.output(a), .uplo = options.uplo};
  const std::int64_t info = job.run(plan, {"spotrf", "dpotrf"}, {no_size, plan.c.rows, no_size});
  Array factor = job.finish();
  if (info == 0) return factor;
  report_before_throwing(job.call());
  throw LinalgError(fmt::format("{} at {}: the matrix is not positive definite: its leading minor of order "
                                "{} is not positive, or is NaN.\n"
                                "Look for a NaN in it (OPX_MODE=nan_panic finds the source), or for a row "
                                "that depends on earlier ones.",
                                job.call().describe(), to_string(site), info),
                    info);
}

Array trsm(const Array& a, const Array& b, const TrsmOptions& options, Site site) {
  BlasJob job({&row(rows, "linalg.trsm"), site, {a, b}}, options.out);
  job.require_square(0);
  job.require_matrix(1, true);
  const bool left = options.side == Side::left;
  if (const std::int64_t extent = left ? b.shape()[0] : b.shape().end()[-1]; extent != a.shape()[0]) {
    job.call().refuse<ShapeError>("a has order {}, but b has {} {}. On the {} side, they must be equal.",
                                  a.shape()[0], extent, left ? "rows" : "columns", left ? "left" : "right");
  }
  BlasPlan plan{.routine = Routine::trsm,
                .uplo = options.trans ? opposite(options.uplo) : options.uplo,
                .side = options.side,
                .unit_diagonal = options.unit_diagonal,
                .alpha = job.alpha(options.alpha)};
  job.prepare(b.shape());
  plan.a = options.trans ? job.input(a).transposed() : job.input(a);
  plan.c = job.output(b, !left);
  job.run(plan, {"strsm", "dtrsm"}, {plan.c.rows, plan.c.columns, no_size});
  return job.finish();
}

Array gemm(const Array& a, const Array& b, const GemmOptions& options, Site site) {
  BlasJob job({&row(rows, "linalg.gemm"), site, {a, b}}, options.out);
  job.require_matrix(0);
  job.require_matrix(1);
  if (a.shape()[1] != b.shape()[0]) {
    job.call().refuse<ShapeError>(
        "a has {} columns, but b has {} rows. They must be equal; transpose() costs nothing.", a.shape()[1],
        b.shape()[0]);
  }
  BlasPlan plan{.routine = Routine::gemm, .alpha = job.alpha(options.alpha), .beta = job.beta(options.beta)};
  job.prepare({a.shape()[0], b.shape()[1]});
  plan.a = job.input(a);
  plan.b = job.input(b);
  plan.c = job.output(plan.beta != 0 ? options.out : Array());
  job.run(plan, {"sgemm", "dgemm"}, {plan.c.rows, plan.c.columns, plan.a.columns});
  return job.finish();
}

}  // namespace opx::linalg
