// opx runs BLAS level 1 with its own maps and reductions, since BLAS libraries differ on NaN and on ties, add
// up with an error that grows as n, and count in 32 bits.

#include <algorithm>
#include <array>

#include "backends/formula_id.hpp"
#include "backends/wide_matrix.hpp"
#include "executioner/movement.hpp"
#include "linalg/blas_job.hpp"
#include "linalg/rows.hpp"

namespace opx::linalg {
namespace {

constexpr AxisMask all_axes = ~AxisMask{0};

void describe_vector(BlasJob& job, const Names& names) {
  job.describe(names, {no_size, job.operand(0).size(), no_size});
}

/// Returns x as real numbers. A complex x gains a last axis for its two parts, and loses axes of extent 1.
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
  return dispatch_routine(call, out, {}, [&](BlasJob& job) {
    describe_vector(job, names);
    const DType real = part_dtype(job.execution.dtype());
    job.prepare_plain(real, {});
    job.execution.reduce({.reduction = reduction, .compute = real}, all_axes, parts_of(job));
  });
}

Array find_extreme(const Call& call) {
  const Op& op = *call.op;
  const Array& x = *call.inputs[0].array;
  static constexpr Names greatest{"isamax", "idamax", "icamax", "izamax", "ihamax"};
  static constexpr Names least{"isamin", "idamin", "icamin", "izamin", "ihamin"};
  return dispatch_routine(call, {}, {}, [&](BlasJob& job) {
    if (x.size() == 0)
      job.call().refuse<ShapeError>("x is empty, and there is no {} of nothing. Check size() first.",
                                    op.nd4j);
    describe_vector(job, op.reduction == Reduction::argamax ? greatest : least);
    const Array& position = job.prepare_plain(DType::i64, {});
    Execution& execution = job.execution;
    const Array parts = parts_of(job);
    const DType compute = compute_dtype(parts.dtype());
    const Reducing search{.reduction = op.reduction, .compute = compute};
    if (!dtypes::complexes.has(x.dtype())) {
      execution.reduce(search, all_axes, parts);
      return;
    }
    Dims shape = parts.shape();
    shape[-1] = 1;
    const Array magnitudes = execution.temporary(compute, shape, Order::c);
    const auto search_among = [&](const Array& pairs) {
      execution.reduce_unchecked({.reduction = Reduction::norm1, .compute = compute},
                                 AxisMask{1} << (shape.size() - 1), pairs, {}, magnitudes);
      execution.reduce(search, all_axes, magnitudes);
    };
    search_among(parts);
    const Array found = host_copy(execution, make_view(magnitudes, {{1}, {1}}, execution.read(position)));
    if (std::isinf(read_element(matrix_of(found), 0, 0).real())) {
      // Sums of two parts that overflow would all tie.
      const Array halves = execution.temporary(compute, parts.shape(), Order::c);
      const Array factor = execution.temporary(compute, {}, Order::c);
      fill_unchecked(execution, factor, 0.5);
      execution.map_unchecked(mapping_of<formulas::Multiply>(), {parts, factor}, halves);
      search_among(halves);
    }
  });
}

Array inner_product(const Call& call, const Array& out, const Names& names, bool conjugates) {
  return dispatch_routine(call, out, {}, [&](BlasJob& job) {
    job.require_vector(0);
    job.require_same_shape(0, 1);
    describe_vector(job, names);
    job.prepare({});
    Execution& execution = job.execution;
    if (dtypes::complexes.has(execution.dtype())) {
      // This runs as a row times a column, since a summation takes only two real inputs.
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
  });
}

using Pair = std::array<Array, 2>;

/// Updating x and y in place needs a scratch copy of one, which small pieces keep in the CPU's cache. Calls
/// `update({x, y}, scratch)` for each piece, and returns false if the layouts don't allow that.
template <class Update>
bool update_in_pieces(BlasJob& job, const Update& update) {
  constexpr std::int64_t piece_bytes = std::int64_t{1} << 16;
  const Array& x = job.operand(0);
  const Array& y = job.operand(1);
  const bool dense = x.ews() == 1 && x.strides() == y.strides();
  if (!is_cpu(job.execution.device()) || !dense || may_overlap(state_of(x), state_of(y))) return false;
  const std::int64_t most = std::min(x.size(), piece_bytes / size_of(x.dtype()));
  const Array scratch = job.execution.temporary(x.dtype(), {most}, Order::c);
  for (std::int64_t done = 0; done < x.size(); done += most) {
    const Layout piece({std::min(most, x.size() - done)}, {1});
    update(Pair{make_view(x, piece, done), make_view(y, piece, done)}, make_view(scratch, piece));
  }
  return true;
}

std::vector<Array> swap_by_name(const Array& x, const Array& y, Site site) {
  swap(x, y, site);
  return {x, y};
}

constexpr DTypeSet searchable = blas_dtypes | DTypeSet{DType::f16};

constexpr std::array vector_rows{
    library_routine({.name = "linalg.dot",
                     .operands = {"x", "y"},
                     .by_name = calling<dot>,
                     .nd4j = "dot",
                     .summary = "The sum of x * y, for two vectors",
                     .flops = flops::per_element<2>,
                     .sharding = Sharding::dot}),
    library_routine({.name = "linalg.dotc",
                     .operands = {"x", "y"},
                     .by_name = calling<dotc>,
                     .summary = "The sum of conj(x) * y, for two vectors",
                     .flops = flops::per_element<2>},
                    dtypes::complexes),
    own_routine({.name = "linalg.nrm2",
                 .by_name = calling<nrm2>,
                 .nd4j = "nrm2",
                 .summary = "The Euclidean norm",
                 .flops = flops::per_element<2>,
                 .complex_cost = 2}),
    own_routine({.name = "linalg.asum",
                 .by_name = calling<asum>,
                 .nd4j = "asum",
                 .summary = "The sum of the magnitudes of all real and imaginary parts",
                 .flops = flops::per_element<1>,
                 .complex_cost = 2}),
    own_routine({.name = "linalg.iamax",
                 .reduction = Reduction::argamax,
                 .by_name = calling<find_extreme>,
                 .nd4j = "iamax",
                 .summary = "The first position of the greatest magnitude",
                 .sharding = Sharding::along_axes,
                 .merging = Merging::place_of_greatest},
                searchable),
    own_routine({.name = "linalg.iamin",
                 .reduction = Reduction::argamin,
                 .by_name = calling<find_extreme>,
                 .nd4j = "iamin",
                 .summary = "The first position of the least magnitude",
                 .sharding = Sharding::along_axes,
                 .merging = Merging::place_of_least},
                searchable),
    own_routine({.name = "linalg.axpy",
                 .operands = {"x", "y"},
                 .by_name = calling<axpy>,
                 .nd4j = "axpy",
                 .summary = "alpha * x + y, for arrays of one shape",
                 .flops = flops::per_element<2>}),
    own_routine({.name = "linalg.scal",
                 .by_name = calling<scal>,
                 .nd4j = "scal",
                 .summary = "alpha * x",
                 .causes = causes::multiplication,
                 .flops = flops::per_element<1>}),
    own_routine({.name = "linalg.rot",
                 .operands = {"x", "y"},
                 .by_name = calling<rot>,
                 .nd4j = "rot",
                 .summary = "The plane rotation: c * x + s * y, and c * y - s * x",
                 .flops = flops::per_element<6>,
                 .complex_cost = 2}),
    own_routine({.name = "linalg.swap",
                 .operands = {"x", "y"},
                 .panics = Panics::never,
                 .by_name = calling<swap_by_name>,
                 .nd4j = "swap",
                 .summary = "Exchanges the elements of x and y"}),
};

const OpFamily vector_family(vector_rows);

}  // namespace

Array dot(const Array& x, const Array& y, const VectorOptions& options, Site site) {
  return inner_product({&row(vector_rows, "linalg.dot"), site, {x, y}}, options.out,
                       {"sdot", "ddot", "cdotu", "zdotu"}, false);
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
  return find_extreme({&row(vector_rows, "linalg.iamax"), site, {x}}).item<std::int64_t>(site);
}

std::int64_t iamin(const Array& x, Site site) {
  return find_extreme({&row(vector_rows, "linalg.iamin"), site, {x}}).item<std::int64_t>(site);
}

Array axpy(const Array& x, const Array& y, const AxpyOptions& options, Site site) {
  return dispatch_routine({&row(vector_rows, "linalg.axpy"), site, {x, y}}, options, [&](BlasJob& job) {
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
  });
}

Array scal(const Array& x, const ScalOptions& options, Site site) {
  return dispatch_routine({&row(vector_rows, "linalg.scal"), site, {x}}, options, [&](BlasJob& job) {
    const Constant alpha = job.call().constant(options.alpha, x.dtype(), "alpha");
    describe_vector(job, {"sscal", "dscal", "cscal", "zscal"});
    job.prepare_plain(x.dtype(), x.shape());
    Source factor(alpha);
    factor.operand = 1;  // This place is past the operands, so a panic blames alpha.
    job.execution.map(mapping_of<formulas::Multiply>(), {job.execution.source(0), factor});
  });
}

Rotated rot(const Array& x, const Array& y, const RotOptions& options, Site site) {
  Rotated rotated{{}, options.out_y};
  const Call call{&row(vector_rows, "linalg.rot"), site, {x, y}};
  rotated.x = dispatch_routine(call, options.out_x, OptionsRef(options), [&](BlasJob& job) {
    Execution& execution = job.execution;
    job.require_same_shape(0, 1);
    if (options.out_y.has_value()) {
      execution.admit(options.out_y, x.dtype(), "out_y");
      if (options.out_y.shape() != x.shape()) {
        job.call().refuse<ShapeError>("out_y is {}, but the result is {}. Pass one of that shape.",
                                      to_string(options.out_y.shape()), to_string(x.shape()));
      }
      execution.call().check_writable(options.out_y, "out_y");
    }
    const std::complex<double> c = job.factor(options.c, "c", true);
    const std::complex<double> s = job.factor(options.s, "s", true);
    describe_vector(job, {"srot", "drot", "csrot", "zdrot"});
    const Array& z = job.prepare_plain(x.dtype(), x.shape());
    execution.note_bytes(y);

    const auto constant = [&](std::complex<double> real) {
      return job.call().constant(real.real(), x.dtype(), "");
    };
    const Parameters forwards{constant(c), constant(s)};
    const Parameters backwards{constant(-s), constant(c)};
    const Mapping first_result = mapping_of<formulas::Axpby>(&forwards);
    const Mapping second_result = mapping_of<formulas::Axpby>(&backwards);
    const auto rotate = [&](const Pair& pair, const Array& scratch) {
      execution.copy(pair[0], scratch);
      execution.map_unchecked(first_result, {pair[0], pair[1]}, pair[0]);
      execution.map_unchecked(second_result, {scratch, pair[1]}, pair[1]);
    };
    const auto is = [](const Array& out, const Array& operand) {
      return out.has_value() && is_cpu(out.device()) && same_elements(state_of(operand), state_of(out));
    };
    // A panic's check needs the whole result.
    if (!execution.watches() && is(options.out_x, x) && is(options.out_y, y) && update_in_pieces(job, rotate))
      return;

    // The second result goes to a temporary first, since writing the first may overwrite an operand.
    const Array second = execution.temporary(x.dtype(), x.shape(), z.order());
    const Sources sources{execution.source(0), execution.source(1)};
    execution.map_unchecked(second_result, sources, second);
    execution.inspect(second, sources);
    execution.map(first_result);
    if (options.out_y.has_value()) return execution.copy(second, execution.prepare_also(options.out_y));
    rotated.y = second;
  });
  return rotated;
}

void swap(const Array& x, const Array& y, Site site) {
  dispatch_routine({&row(vector_rows, "linalg.swap"), site, {x, y}}, x, {}, [&](BlasJob& job) {
    Execution& execution = job.execution;
    job.require_same_shape(0, 1);
    execution.call().check_writable(x, "x");
    execution.call().check_writable(y, "y");
    describe_vector(job, {"sswap", "dswap", "cswap", "zswap"});
    const Array& z = job.prepare_plain(x.dtype(), x.shape());
    execution.note_bytes(y);
    const auto exchange = [&](const Pair& from, const Array& scratch, const Pair& to) {
      execution.copy(from[0], scratch);
      execution.copy(from[1], to[0]);
      execution.copy(scratch, to[1]);
    };
    if (!update_in_pieces(job,
                          [&](const Pair& pair, const Array& scratch) { exchange(pair, scratch, pair); })) {
      exchange({execution.resident(x), execution.resident(y)},
               execution.temporary(x.dtype(), x.shape(), x.order()), {z, execution.prepare_also(y)});
    }
  });
}

}  // namespace opx::linalg
