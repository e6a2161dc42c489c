// BLAS's level 1. opx's own maps and reductions run it, since BLAS libraries differ on NaN and on ties, add
// up with an error that grows as n, and count in 32 bits.

#include <algorithm>
#include <array>

#include "backends/formula_id.hpp"
#include "executioner/sharded.hpp"
#include "linalg/blas_job.hpp"
#include "linalg/rows.hpp"

namespace opx::linalg {
namespace {

constexpr AxisMask all_axes = ~AxisMask{0};

void describe_vector(BlasJob& job, const Names& names) {
  job.describe(names, {no_size, job.operand(0).size(), no_size});
}

/// x as real numbers. A complex one gains a last axis, for its two parts, and loses those of one element.
Array parts_of(BlasJob& job) {
  Array x = job.execution.resident(job.operand(0));
  if (!dtypes::complexes.has(x.dtype())) return x;
  const Array real = part_of(x, ComplexPart::real);
  Dims shape;
  Dims strides;
  for (std::size_t axis = 0; axis < real.shape().size() && x.size() > 0; ++axis) {
    if (real.shape()[axis] == 1) continue;
    shape.push_back(real.shape()[axis]);
    strides.push_back(real.strides()[axis]);
  }
  shape.push_back(x.size() > 0 ? 2 : 0);
  strides.push_back(1);
  if (shape_problem(shape)) job.call().refuse<ShapeError>("x has too many axes or elements. Work in slices.");
  return make_view(real, {std::move(shape), std::move(strides)});
}

Array norm(const Call& call, const Array& out, Reduction reduction, const Names& names) {
  BlasJob job(call, out);
  describe_vector(job, names);
  const DType real = part_dtype(job.execution.dtype());
  job.prepare_plain(real, {});
  job.execution.reduce({.reduction = reduction, .compute = real}, all_axes, parts_of(job));
  return job.finish();
}

Array find_extreme(const Op& op, const Array& x, const Site& site) {
  static constexpr Names greatest{"isamax", "idamax", "icamax", "izamax", "ihamax"};
  static constexpr Names least{"isamin", "idamin", "icamin", "izamin", "ihamin"};
  const Call given{&op, site, {x}};
  if (is_sharded(given)) return run_sharded(given);
  BlasJob job(given);
  if (x.size() == 0)
    job.call().refuse<ShapeError>("x is empty, and there is no {} of nothing. Check size() first.", op.nd4j);
  describe_vector(job, op.reduction == Reduction::argamax ? greatest : least);
  job.prepare_plain(DType::i64, {});
  Array magnitudes = parts_of(job);
  const DType compute = compute_dtype(magnitudes.dtype());
  if (dtypes::complexes.has(x.dtype())) {
    const Array parts = magnitudes;
    Dims shape = parts.shape();
    shape[-1] = 1;
    magnitudes = job.execution.temporary(compute, shape, Order::c);
    job.execution.reduce_aside({.reduction = Reduction::norm1, .compute = compute},
                               AxisMask{1} << (shape.size() - 1), parts, {}, magnitudes);
  }
  job.execution.reduce({.reduction = op.reduction, .compute = compute}, all_axes, magnitudes);
  return job.finish();
}

Array inner_product(const Call& call, const Array& out, const Names& names, bool conjugates) {
  BlasJob job(call, out);
  job.require_vector(0);
  job.require_same_shape(0, 1);
  describe_vector(job, names);
  job.prepare({});
  Execution& execution = job.execution;
  if (dtypes::complexes.has(execution.dtype())) {
    // A row times a column: a summation has only two real inputs.
    BlasPlan plan{.a = job.input(job.operand(0), {.transposed = true, .conjugated = conjugates}),
                  .b = job.input(job.operand(1))};
    plan.c = job.output({});
    job.run(plan);
  } else {
    execution.reduce({.reduction = Reduction::summation,
                      .compute = execution.dtype(),
                      .summation = formula_id<formulas::Dot>},
                     all_axes, execution.resident(job.operand(0)), execution.resident(job.operand(1)));
  }
  return job.finish();
}

using Pair = std::array<Array, 2>;

/// To update x and y in place, one of them must be kept aside. On the CPU, pieces keep that in the cache, and
/// spare memory a pass. Calls `update({x, y}, aside)` for each, and says whether the layouts allowed it.
template <class Update>
bool update_in_pieces(BlasJob& job, const Update& update) {
  constexpr std::int64_t piece_bytes = std::int64_t{1} << 16;
  const Array& x = job.operand(0);
  const Array& y = job.operand(1);
  const bool dense = x.ews() == 1 && x.strides() == y.strides();
  if (!is_cpu(job.execution.device()) || !dense || may_overlap(state_of(x), state_of(y))) return false;
  const std::int64_t most = std::min(x.size(), piece_bytes / size_of(x.dtype()));
  const Array aside = job.execution.temporary(x.dtype(), {most}, Order::c);
  for (std::int64_t done = 0; done < x.size(); done += most) {
    const Layout piece({std::min(most, x.size() - done)}, {1});
    update(Pair{make_view(x, piece, done), make_view(y, piece, done)}, make_view(aside, piece));
  }
  return true;
}

Results extreme_by_name(NamedCall& call) {
  call.check_all_read();
  return find_extreme(call.op, call.array(0), call.site);
}

Results swap_by_name(NamedCall& call) {
  call.check_all_read();
  swap(call.array(0), call.array(1), call.site);
  return present({call.array(0), call.array(1)});
}

constexpr DTypeSet searchable = blas_dtypes | DTypeSet{DType::f16};

constexpr std::array vector_rows{
    library_routine({.name = "linalg.dot",
                     .operands = {"x", "y"},
                     .by_name = calling<dot>,
                     .nd4j = "dot",
                     .summary = "The sum of x * y, for two vectors"}),
    library_routine({.name = "linalg.dotc",
                     .operands = {"x", "y"},
                     .by_name = calling<dotc>,
                     .summary = "The sum of conj(x) * y, for two vectors"},
                    dtypes::complexes),
    own_routine(
        {.name = "linalg.nrm2", .by_name = calling<nrm2>, .nd4j = "nrm2", .summary = "The Euclidean norm"}),
    own_routine({.name = "linalg.asum",
                 .by_name = calling<asum>,
                 .nd4j = "asum",
                 .summary = "The sum of the magnitudes of all real and imaginary parts"}),
    own_routine({.name = "linalg.iamax",
                 .reduction = Reduction::argamax,
                 .by_name = extreme_by_name,
                 .nd4j = "iamax",
                 .summary = "The first position of the greatest magnitude"},
                searchable),
    own_routine({.name = "linalg.iamin",
                 .reduction = Reduction::argamin,
                 .by_name = extreme_by_name,
                 .nd4j = "iamin",
                 .summary = "The first position of the least magnitude"},
                searchable),
    own_routine({.name = "linalg.axpy",
                 .operands = {"x", "y"},
                 .by_name = calling<axpy>,
                 .nd4j = "axpy",
                 .summary = "alpha * x + y, for arrays of one shape"}),
    own_routine({.name = "linalg.scal", .by_name = calling<scal>, .nd4j = "scal", .summary = "alpha * x"}),
    own_routine({.name = "linalg.rot",
                 .operands = {"x", "y"},
                 .by_name = calling<rot>,
                 .nd4j = "rot",
                 .summary = "The plane rotation: c * x + s * y, and c * y - s * x"}),
    own_routine({.name = "linalg.swap",
                 .operands = {"x", "y"},
                 .panics = Panics::never,
                 .by_name = swap_by_name,
                 .nd4j = "swap",
                 .summary = "Exchanges the elements of x and y"}),
};

const OpFamily vector_family(vector_rows);

}  // namespace

Array dot(const Array& x, const Array& y, const VectorOptions& options, Site site) {
  const Call given{&row(vector_rows, "linalg.dot"), site, {x, y}};
  if (is_sharded(given, options.out)) return run_sharded(given, options.out);
  return inner_product(given, options.out, {"sdot", "ddot", "cdotu", "zdotu"}, false);
}

Array dotc(const Array& x, const Array& y, const VectorOptions& options, Site site) {
  return inner_product({&row(vector_rows, "linalg.dotc"), site, {x, y}}, options.out,
                       {"", "", "cdotc", "zdotc"}, true);
}

Array nrm2(const Array& x, const VectorOptions& options, Site site) {
  return norm({&row(vector_rows, "linalg.nrm2"), site, {x}}, options.out, Reduction::norm2,
              {"snrm2", "dnrm2", "scnrm2", "dznrm2"});
}

Array asum(const Array& x, const VectorOptions& options, Site site) {
  return norm({&row(vector_rows, "linalg.asum"), site, {x}}, options.out, Reduction::norm1,
              {"sasum", "dasum", "scasum", "dzasum"});
}

std::int64_t iamax(const Array& x, Site site) {
  return find_extreme(row(vector_rows, "linalg.iamax"), x, site).item<std::int64_t>(site);
}

std::int64_t iamin(const Array& x, Site site) {
  return find_extreme(row(vector_rows, "linalg.iamin"), x, site).item<std::int64_t>(site);
}

Array axpy(const Array& x, const Array& y, const AxpyOptions& options, Site site) {
  BlasJob job({&row(vector_rows, "linalg.axpy"), site, {x, y}}, options);
  job.require_same_shape(0, 1);
  const std::complex<double> alpha = job.factor(options.alpha, "alpha");
  describe_vector(job, {"saxpy", "daxpy", "caxpy", "zaxpy"});
  const Array& z = job.prepare_plain(x.dtype(), x.shape());
  Execution& execution = job.execution;
  if (alpha == 0.0) {
    // As in BLAS, x isn't read.
    execution.copy(execution.resident(y), z);
    execution.inspect(z, {Source(z, 1)});
  } else {
    const Parameters parameters{job.call().constant(options.alpha, x.dtype(), "alpha")};
    execution.map(mapping_of<formulas::Axpy>(&parameters));
  }
  return job.finish();
}

Array scal(const Array& x, const ScalOptions& options, Site site) {
  BlasJob job({&row(vector_rows, "linalg.scal"), site, {x}}, options);
  const Constant alpha = job.call().constant(options.alpha, x.dtype(), "alpha");
  describe_vector(job, {"sscal", "dscal", "cscal", "zscal"});
  job.prepare_plain(x.dtype(), x.shape());
  Source factor(alpha);
  factor.operand = 1;  // Past the operands, so that a panic blames alpha.
  job.execution.map(mapping_of<formulas::Multiply>(), {job.execution.source(0), factor});
  return job.finish();
}

Rotated rot(const Array& x, const Array& y, const RotOptions& options, Site site) {
  BlasJob job({&row(vector_rows, "linalg.rot"), site, {x, y}}, options.out_x);
  job.execution.note_options(OptionsRef(options));
  Execution& execution = job.execution;
  job.require_same_shape(0, 1);
  if (options.out_y.has_value()) {
    execution.admit(options.out_y, x.dtype(), "out_y");
    if (options.out_y.shape() != x.shape()) {
      job.call().refuse<ShapeError>("out_y is {}, but the result is {}. Pass one of that shape.",
                                    to_string(options.out_y.shape()), to_string(x.shape()));
    }
    execution.check_writable(options.out_y, "out_y");
  }
  const std::complex<double> c = job.factor(options.c, "c", true);
  const std::complex<double> s = job.factor(options.s, "s", true);
  describe_vector(job, {"srot", "drot", "csrot", "zdrot"});
  const Array& z = job.prepare_plain(x.dtype(), x.shape());

  const auto constant = [&](std::complex<double> real) {
    return job.call().constant(real.real(), x.dtype(), "");
  };
  const Parameters forwards{constant(c), constant(s)};
  const Parameters backwards{constant(-s), constant(c)};
  const Mapping first_result = mapping_of<formulas::Axpby>(&forwards);
  const Mapping second_result = mapping_of<formulas::Axpby>(&backwards);
  const auto rotate = [&](const Pair& pair, const Array& aside) {
    execution.copy(pair[0], aside);
    execution.map_aside(first_result, {pair[0], pair[1]}, pair[0]);
    execution.map_aside(second_result, {aside, pair[1]}, pair[1]);
  };
  const auto is = [](const Array& out, const Array& operand) {
    return out.has_value() && is_cpu(out.device()) && same_elements(state_of(operand), state_of(out));
  };
  // A panic's check needs the whole result.
  if (!execution.watches() && is(options.out_x, x) && is(options.out_y, y) && update_in_pieces(job, rotate))
    return {job.finish(), options.out_y};

  // The second result comes first, and aside, since the first may overwrite an operand.
  const Array second = execution.temporary(x.dtype(), x.shape(), z.order());
  const Sources sources{execution.source(0), execution.source(1)};
  execution.map_aside(second_result, sources, second);
  execution.inspect(second, sources);
  execution.map(first_result);
  if (options.out_y.has_value()) execution.copy(second, execution.prepare_also(options.out_y));
  return {job.finish(), options.out_y.has_value() ? options.out_y : second};
}

void swap(const Array& x, const Array& y, Site site) {
  BlasJob job({&row(vector_rows, "linalg.swap"), site, {x, y}}, x);
  Execution& execution = job.execution;
  job.require_same_shape(0, 1);
  execution.check_writable(x, "x");
  execution.check_writable(y, "y");
  describe_vector(job, {"sswap", "dswap", "cswap", "zswap"});
  const Array& z = job.prepare_plain(x.dtype(), x.shape());
  const auto exchange = [&](const Pair& from, const Array& aside, const Pair& to) {
    execution.copy(from[0], aside);
    execution.copy(from[1], to[0]);
    execution.copy(aside, to[1]);
  };
  if (!update_in_pieces(job, [&](const Pair& pair, const Array& aside) { exchange(pair, aside, pair); })) {
    exchange({execution.resident(x), execution.resident(y)},
             execution.temporary(x.dtype(), x.shape(), x.order()), {z, execution.prepare_also(y)});
  }
  job.finish();
}

}  // namespace opx::linalg
