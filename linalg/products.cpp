// This file defines the products of BLAS levels 2 and 3.

#include <algorithm>
#include <array>

#include "executioner/movement.hpp"
#include "linalg/blas_job.hpp"
#include "linalg/plain_product.hpp"
#include "linalg/rows.hpp"
#include "linalg/small_calls.hpp"

namespace opx::linalg {
namespace {

constexpr std::array product_rows{
    library_routine({.name = "linalg.gemv",
                     .operands = {"a", "x"},
                     .takes_mixed_orders = true,
                     .by_name = calling<gemv>,
                     .nd4j = "gemv",
                     .summary = "A matrix times a vector",
                     .flops = flops::gemv,
                     .sharding = Sharding::gemv},
                    dtypes::inexact),
    library_routine({.name = "linalg.symv",
                     .operands = {"a", "x"},
                     .by_name = calling<symv>,
                     .nd4j = "symv",
                     .summary = "A symmetric matrix times a vector",
                     .flops = flops::symv}),
    library_routine({.name = "linalg.ger",
                     .operands = {"x", "y", "a"},
                     .by_name = calling<ger>,
                     .nd4j = "ger",
                     .summary = "alpha * x * y^T + a",
                     .flops = flops::gemv},
                    blas_reals),
    library_routine({.name = "linalg.geru",
                     .operands = {"x", "y", "a"},
                     .by_name = calling<geru>,
                     .nd4j = "geru",
                     .summary = "alpha * x * y^T + a, of complex numbers",
                     .flops = flops::gemv},
                    dtypes::complexes),
    library_routine({.name = "linalg.gerc",
                     .operands = {"x", "y", "a"},
                     .by_name = calling<gerc>,
                     .nd4j = "gerc",
                     .summary = "alpha * x * y^H + a",
                     .flops = flops::gemv},
                    dtypes::complexes),
    library_routine({.name = "linalg.gemm",
                     .operands = {"a", "b"},
                     .takes_mixed_orders = true,
                     .by_name = calling<gemm>,
                     .nd4j = "gemm, Mmul",
                     .summary = "The matrix product, or matmul, over leading axes that broadcast",
                     .flops = flops::gemm,
                     .sharding = Sharding::gemm},
                    dtypes::inexact),
    library_routine({.name = "linalg.symm",
                     .operands = {"a", "b"},
                     .by_name = calling<symm>,
                     .nd4j = "symm",
                     .summary = "The product with a symmetric matrix",
                     .flops = flops::symm}),
    library_routine({.name = "linalg.syrk",
                     .operands = {"a"},
                     .by_name = calling<syrk>,
                     .nd4j = "syrk",
                     .summary = "A matrix times its own transpose",
                     .flops = flops::syrk,
                     .sharding = Sharding::syrk}),
    library_routine({.name = "linalg.syr2k",
                     .operands = {"a", "b"},
                     .by_name = calling<syr2k>,
                     .nd4j = "syr2k",
                     .summary = "a * b^T + b * a^T",
                     .flops = flops::syr2k}),
    library_routine({.name = "linalg.herk",
                     .operands = {"a"},
                     .by_name = calling<herk>,
                     .nd4j = "herk",
                     .summary = "A matrix times its own conjugate transpose",
                     .flops = flops::syrk},
                    dtypes::complexes),
    library_routine({.name = "linalg.trmm",
                     .operands = {"a", "b"},
                     .by_name = calling<trmm>,
                     .nd4j = "trmm",
                     .summary = "The product with a triangular matrix",
                     .flops = flops::trsm}),
};

const OpFamily product_family(product_rows);

Array if_read(const BlasPlan& plan, const Array& out) { return plan.beta != 0.0 ? out : Array(); }

void symmetric_product(BlasJob& job, const SymmOptions& options) {
  const Array& b = job.operand(1);
  BlasPlan plan{.routine = Routine::symm,
                .uplo = options.uplo,
                .side = options.side,
                .alpha = job.factor(options.alpha, "alpha"),
                .beta = job.beta(options.beta)};
  const bool as_row = b.rank() == 1 && options.side == Side::right;
  job.prepare(b.shape(), {.as_row = as_row});
  plan.a = job.input(job.operand(0));
  plan.b = job.input(b, {.transposed = as_row, .order = job.order()});
  run_plan(job, plan, if_read(plan, options.out));
}

/// Checks the operands of a routine that has a side, and records its sizes for the profile.
void begin_sided(BlasJob& job, Side side, const Names& names) {
  job.require_beside(1, side);
  const Matrix b = matrix_of(job.operand(1));
  const bool as_row = job.operand(1).rank() == 1 && side == Side::right;
  job.describe(names, {as_row ? 1 : b.rows, as_row ? b.rows : b.columns, no_size}, side);
}

void begin_for_vector(BlasJob& job, const Names& names) {
  job.require_vector(1);
  job.require_beside(1, Side::left);
  job.describe(names, {no_size, job.operand(1).size(), no_size});
}

/// A rank-one update runs as a gemm whose inner extent is 1.
Array rank_one_update(const Call& call, const GerOptions& options, const Names& names, bool conjugates) {
  return dispatch_routine(call, options, [&](BlasJob& job) {
    job.require_vector(0);
    job.require_vector(1);
    const Array& a = job.operand(2);
    const Dims shape{job.operand(0).size(), job.operand(1).size()};
    if (a.shape() != shape) {
      call.refuse<ShapeError>(
          "a is {}, but must be {}: a row for each element of x, and a column for each of y.",
          to_string(a.shape()), to_string(shape));
    }
    BlasPlan plan{.alpha = job.factor(options.alpha, "alpha"), .beta = 1};
    job.describe(names, {shape[0], shape[1], no_size});
    job.prepare(shape);
    plan.a = job.input(job.operand(0));
    plan.b = job.input(job.operand(1), {.transposed = true, .conjugated = conjugates});
    run_plan(job, plan, a);
  });
}

Array triangle_update(const Call& call, Routine routine, const SyrkOptions& options, const Names& names) {
  return dispatch_routine(call, options, [&](BlasJob& job) {
    job.require_matrix(0);
    if (routine == Routine::syr2k) job.require_same_shape(0, 1);
    const bool hermitian = routine == Routine::herk;
    const std::complex<double> alpha = job.factor(options.alpha, "alpha", hermitian);
    const std::complex<double> beta = job.beta(options.beta, hermitian);
    const bool mirrors = !options.out.has_value();
    const Array& a = job.operand(0);
    const std::int64_t n = layout_of(a).shape[options.trans ? 1 : 0];
    job.describe(names, {no_size, n, layout_of(a).shape[options.trans ? 0 : 1]});
    job.prepare({n, n});
    // The small kernels add up the same terms in the same order for both triangles.
    if (routine == Routine::syrk &&
        try_small_product(job, {.b = a,
                                .transposes_a = options.trans,
                                .transposes_b = !options.trans,
                                .alpha = alpha.real(),
                                .beta = beta.real(),
                                .part = mirrors ? cpu::SmallPart::whole : small_part(options.uplo)}))
      return;
    BlasPlan plan{.routine = routine, .uplo = options.uplo, .mirror = mirrors, .alpha = alpha, .beta = beta};
    Taken taken{.transposed = options.trans, .conjugated = hermitian && options.trans};
    if (hermitian && !options.trans) taken.order = job.order();
    plan.a = job.input(a, taken);
    if (routine == Routine::syr2k) {
      if (plan.a.lies_in(Order::c) != plan.a.lies_in(Order::f))
        taken.order = plan.a.column_major() ? Order::f : Order::c;
      plan.b = job.input(job.operand(1), taken);
    }
    // The other triangle must survive packing, even with beta = 0.
    run_plan(job, plan, options.out);
  });
}

Dims product_shape(const BlasJob& job) {
  const Dims& a = layout_of(job.operand(0)).shape;
  const Dims& b = layout_of(job.operand(1)).shape;
  if (a[-1] != b[-2]) {
    job.call().refuse<ShapeError>(
        "a has {} columns, but b has {} rows. They must be equal; transpose() costs nothing.", a[-1], b[-2]);
  }
  if (a.size() == 2 && b.size() == 2) return {a[0], b[1]};
  const auto leading = [](const Dims& shape) {
    Dims axes;
    for (std::size_t axis = 0; axis + 2 < shape.size(); ++axis) axes.push_back(shape[axis]);
    return axes;
  };
  std::optional<Dims> shape = broadcast_shapes(leading(a), leading(b));
  if (!shape) {
    job.call().refuse<ShapeError>(
        "the leading axes {} and {} don't broadcast. Counted from the last, extents must be equal or 1.",
        to_string(leading(a)), to_string(leading(b)));
  }
  shape->push_back(a[-2]);
  shape->push_back(b[-1]);
  return *std::move(shape);
}

/// A batch that shares its b becomes one tall product if the rows of all its items are evenly spaced.
void stack_items(BlasPlan& plan) {
  const auto stacked = [&](Matrix matrix) -> std::optional<Matrix> {
    if (matrix.rows == 1) matrix.row_stride = matrix.item_stride;
    if (matrix.conjugated || matrix.item_stride != matrix.rows * matrix.row_stride) return std::nullopt;
    matrix.rows *= plan.batch.items;
    return matrix.rows <= max_blas_extent && matrix.lies_in(Order::c) ? std::optional(matrix) : std::nullopt;
  };
  const std::optional<Matrix> a = stacked(plan.a);
  const std::optional<Matrix> c = stacked(plan.c);
  const bool in_sequence = plan.batch.index_stride == plan.c.rows * plan.c.columns;
  if (!a || !c || !in_sequence || plan.b.item_stride != 0 || plan.b.conjugated) return;
  plan.a = *a;
  plan.c = *c;
  plan.order = Order::c;
  plan.batch.items = 1;
}

/// A back end takes one batch axis at a time, so it gets the longest after contiguous axes are merged.
void run_batches(BlasJob& job, const BlasPlan& first) {
  const Layout& z = layout_of(job.output_array());
  const std::int64_t item_size = first.c.rows * first.c.columns;
  Loop loop;
  for (std::size_t axis = z.rank() - 2; axis-- > 0;) {
    const auto stride = [&](std::size_t place) {
      return broadcast_stride(layout_of(job.input_array(place)), axis, z.rank());
    };
    loop.add({z.shape[axis], {stride(0), stride(1), 0, z.strides[axis]}, loop.size * item_size});
  }
  sort_and_merge(loop, z_slot, true);
  if (loop.rank == 0) {
    if (!try_small_product(job, first)) job.run(first);
    return;
  }
  std::iter_swap(loop.begin(),
                 std::max_element(loop.begin(), loop.end(), [](const Axis& left, const Axis& right) {
                   return left.extent < right.extent;
                 }));
  const Axis& inner = loop.axes[0];
  for (std::int64_t done = 0; done < loop.size;) {
    BlasPlan plan = first;
    std::int64_t rest = done;
    for (const Axis& axis : loop) {
      const std::int64_t position = rest % axis.extent;
      rest /= axis.extent;
      plan.a.view.offset += position * axis.strides[x_slot];
      plan.b.view.offset += position * axis.strides[y_slot];
      plan.c.view.offset += position * axis.strides[z_slot];
      plan.batch.first_index += position * axis.index_stride;
    }
    plan.a.item_stride = inner.strides[x_slot];
    plan.b.item_stride = inner.strides[y_slot];
    plan.c.item_stride = inner.strides[z_slot];
    plan.batch.index_stride = inner.index_stride;
    done += plan.batch.items = std::min(inner.extent - done % inner.extent, max_blas_extent);
    if (try_small_product(job, plan)) continue;
    stack_items(plan);
    job.run(plan);
  }
}

void multiply_matrices(BlasJob& job, const GemmOptions& options) {
  static constexpr Names single{"sgemm", "dgemm", "cgemm", "zgemm", "hgemm", "bgemm"};
  static constexpr Names batched{"sgemm_batch", "dgemm_batch", "cgemm_batch",
                                 "zgemm_batch", "hgemm_batch", "bgemm_batch"};
  const Array& a = job.operand(0);
  const Array& b = job.operand(1);
  job.require_matrices(0);
  job.require_matrices(1);
  const Dims shape = product_shape(job);
  const std::complex<double> alpha = job.factor(options.alpha, "alpha");
  const std::complex<double> beta = job.beta(options.beta);
  job.describe(shape.size() > 2 ? batched : single, {shape[-2], shape[-1], layout_of(a).shape[-1]});
  job.prepare(shape);
  if (shape.size() <= 3 && try_small_product(job, {.b = b, .alpha = alpha.real(), .beta = beta.real()}))
    return;
  BlasPlan plan{.alpha = alpha, .beta = beta};
  plan.a = job.input(a, {.conjugated = options.conjugate_a});
  plan.b = job.input(b, {.conjugated = options.conjugate_b});
  if (shape.size() == 2) return run_plan(job, plan, if_read(plan, options.out));
  plan.c = job.output(if_read(plan, options.out));
  plan.order = job.order();
  if (job.output_array().size() > 0) run_batches(job, plan);
}

/// It isn't inlined, so that the way of a plain product stays short.
[[gnu::noinline]] void run_gemm_job(Execution& execution, const GemmOptions& options,
                                    profiler::BlasCall& record) {
  run_job(execution, record, [&](BlasJob& job) { multiply_matrices(job, options); });
}

[[gnu::flatten, gnu::noinline]] Array run_general_gemm(const Call& call, const GemmOptions& options) {
  if (shadow::is_direct(call, options.out) && !options.out.has_value()) [[unlikely]]
    return shadow::run_directly<gemm>(call, options);
  profiler::BlasCall record;
  return dispatch(call, options, [&](Execution& execution) {
    if (!try_plain_product(execution, state_of(*call.inputs[0].array), state_of(*call.inputs[1].array),
                           options))
      run_gemm_job(execution, options, record);
    execution.note_blas(record);
  });
}

[[gnu::noinline]] Array run_general_gemv(const Call& call, const GemvOptions& options) {
  if (shadow::is_direct(call, options.out) && !options.out.has_value()) [[unlikely]]
    return shadow::run_directly<gemv>(call, options);
  const Array& a = *call.inputs[0].array;
  const Array& x = *call.inputs[1].array;
  static constexpr Names names{"sgemv", "dgemv", "cgemv", "zgemv", "hgemv", "bgemv"};
  return dispatch_routine(call, options, [&](BlasJob& job) {
    job.require_matrix(0);
    job.require_vector(1);
    const Dims& shape = layout_of(a).shape;
    if (const std::int64_t extent = shape[options.trans ? 0 : 1]; extent != layout_of(x).size) {
      job.call().refuse<ShapeError>("a has {} {}, but x has {} elements. They must be equal.", extent,
                                    options.trans ? "rows" : "columns", x.size());
    }
    const std::complex<double> alpha = job.factor(options.alpha, "alpha");
    const std::complex<double> beta = job.beta(options.beta);
    job.describe(names, {shape[0], shape[1], no_size});
    job.prepare({shape[options.trans ? 1 : 0]});
    if (try_small_product(
            job, {.b = x, .transposes_a = options.trans, .alpha = alpha.real(), .beta = beta.real()}))
      return;
    BlasPlan plan{.alpha = alpha, .beta = beta};
    plan.a = job.input(a, {options.trans, options.conjugate});
    plan.b = job.input(x);
    run_plan(job, plan, if_read(plan, options.out));
  });
}

}  // namespace

[[gnu::flatten, gnu::hot]] Array gemv(const Array& a, const Array& x, const GemvOptions& options, Site site) {
  return dispatch({&row(product_rows, "linalg.gemv"), site, {a, x}}, options.out,
                  ShortPath{[&](ShortCall& call) { return try_plain_product(call, options); }},
                  [&](const Call& call) { return run_general_gemv(call, options); });
}

Array symv(const Array& a, const Array& x, const SymvOptions& options, Site site) {
  return dispatch_routine({&row(product_rows, "linalg.symv"), site, {a, x}}, options, [&](BlasJob& job) {
    begin_for_vector(job, {"ssymv", "dsymv", "csymv", "zsymv"});
    symmetric_product(job, {Side::left, options.uplo, options.alpha, options.beta, options.out});
  });
}

Array ger(const Array& x, const Array& y, const Array& a, const GerOptions& options, Site site) {
  return rank_one_update({&row(product_rows, "linalg.ger"), site, {x, y, a}}, options, {"sger", "dger"},
                         false);
}

Array geru(const Array& x, const Array& y, const Array& a, const GerOptions& options, Site site) {
  return rank_one_update({&row(product_rows, "linalg.geru"), site, {x, y, a}}, options,
                         {"", "", "cgeru", "zgeru"}, false);
}

Array gerc(const Array& x, const Array& y, const Array& a, const GerOptions& options, Site site) {
  return rank_one_update({&row(product_rows, "linalg.gerc"), site, {x, y, a}}, options,
                         {"", "", "cgerc", "zgerc"}, true);
}

[[gnu::flatten, gnu::hot]] Array gemm(const Array& a, const Array& b, const GemmOptions& options, Site site) {
  return dispatch({&row(product_rows, "linalg.gemm"), site, {a, b}}, options.out,
                  ShortPath{[&](ShortCall& call) { return try_plain_product(call, options); }},
                  [&](const Call& call) { return run_general_gemm(call, options); });
}

Array symm(const Array& a, const Array& b, const SymmOptions& options, Site site) {
  return dispatch_routine({&row(product_rows, "linalg.symm"), site, {a, b}}, options, [&](BlasJob& job) {
    begin_sided(job, options.side, {"ssymm", "dsymm", "csymm", "zsymm"});
    symmetric_product(job, options);
  });
}

Array syrk(const Array& a, const SyrkOptions& options, Site site) {
  return triangle_update({&row(product_rows, "linalg.syrk"), site, {a}}, Routine::syrk, options,
                         {"ssyrk", "dsyrk", "csyrk", "zsyrk"});
}

Array syr2k(const Array& a, const Array& b, const SyrkOptions& options, Site site) {
  return triangle_update({&row(product_rows, "linalg.syr2k"), site, {a, b}}, Routine::syr2k, options,
                         {"ssyr2k", "dsyr2k", "csyr2k", "zsyr2k"});
}

Array herk(const Array& a, const SyrkOptions& options, Site site) {
  return triangle_update({&row(product_rows, "linalg.herk"), site, {a}}, Routine::herk, options,
                         {"", "", "cherk", "zherk"});
}

Array trmm(const Array& a, const Array& b, const TrmmOptions& options, Site site) {
  return dispatch_routine({&row(product_rows, "linalg.trmm"), site, {a, b}}, options, [&](BlasJob& job) {
    begin_sided(job, options.side, {"strmm", "dtrmm", "ctrmm", "ztrmm"});
    BlasPlan plan = triangular_plan(job, Routine::trmm, options);
    job.prepare(b.shape(), {.as_row = b.rank() == 1 && options.side == Side::right});
    plan.a = job.input(a, {options.trans, options.conjugate});
    run_plan(job, plan, b);
  });
}

}  // namespace opx::linalg
