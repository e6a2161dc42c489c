// Sparse vectors: their rows of the op table, the check of their indices, and their public functions.

#include "opx/sparse.hpp"

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "array/elements/convert.hpp"
#include "backends/formula_id.hpp"
#include "executioner/movement.hpp"
#include "linalg/blas_job.hpp"
#include "linalg/rows.hpp"

namespace opx::linalg {
namespace {

/// A panic's message knows the place after the operands as alpha.
constexpr std::uint8_t alpha_place = input_slots;

/// The operands are those of the dense routine, and then the indices.
Call call_of(const Op& op, const SparseVector& x, Input y, const Site& site) {
  if (y.array == nullptr) return {&op, site, {x.values, x.indices}};
  return {&op, site, {x.values, y, x.indices}};
}

std::int64_t* numbers_in(const Array& host) {
  return reinterpret_cast<std::int64_t*>(state_of(host).address());
}

/// A call on a sparse vector, which has passed its checks.
class SparseJob : public BlasJob {
 public:
  SparseJob(const Op& op, const SparseVector& x, Input y, const Array& out, const Site& site)
      : BlasJob(call_of(op, x, y, site), out), x_(x) {
    execution.note_options(OptionsRef(*this));
    check_shapes(y.array);
    values = execution.resident(x.values);
    const Array given = execution.resident(x.indices);
    // Two broadcast indices show the repeat, and all of them might not fit in memory.
    const bool repeats = given.strides()[0] == 0 && given.size() > 2;
    indices = as_indices(execution, repeats ? stretch_of(given, 0, 0, 2) : given);
    if (first_bad_index(execution, indices, 0, x.length, true)) check_unsorted();
  }

  /// For `OptionsRef`.
  void operator()(Attributes& attributes) const {
    put(attributes, "length", x_.length);
    put(attributes, "alpha", alpha);
  }

  /// For the profile, whose n is the number of stored values.
  void describe_as(const Names& names) { describe(names, {no_size, x_.values.size(), no_size}); }

  /// The elements of a resident vector at some indices, of which there is at least one.
  Array gather(const Array& from, const Array& at) {
    Array gathered = execution.temporary(from.dtype(), at.shape(), Order::c);
    execution.run_aside(plan_gather(from, 0, at, gathered));
    return gathered;
  }

  /// Makes the indices rise. The values follow them.
  void sort() {
    if (!order_.has_value()) return;
    const Array order = execution.resident(order_);
    indices = gather(indices, order);
    values = gather(values, order);
  }

  /// Has both survive the writing of z.
  void keep_clear_of(const Array& z) {
    for (Array* const stored : {&indices, &values}) {
      if (may_overlap(*stored, z)) *stored = dense_copy(execution, *stored, stored->dtype());
    }
  }

  /// Gives the result, of rank 0. `y` is nothing, or has an element for each value.
  Array reduce(const Names& names, Reducing reducing, const Array& y = {}) {
    describe_as(names);
    reducing.compute = compute_dtype(values.dtype());
    prepare_plain(values.dtype(), {});
    execution.reduce(reducing, ~AxisMask{0}, values, y);
    return finish();
  }

  /// Of a resident vector. It waits.
  template <class T>
  T element(const Array& vector, std::int64_t position) {
    const Array host = host_copy(execution, stretch_of(vector, 0, position, 1));
    T value{};
    convert_element(state_of(host).address(), host.dtype(), &value, dtype_of<T>);
    return value;
  }

  /// Both are resident, and the indices are contiguous i64.
  Array indices;
  Array values;
  /// Null if the routine has none.
  const Scalar* alpha = nullptr;

 private:
  void check_shapes(const Array* y) const {
    const Call& call = execution.call();
    if (x_.indices.rank() != 1 || x_.indices.shape() != x_.values.shape()) {
      call.refuse<ShapeError>("indices is {} and values is {}. They must be vectors of one size.",
                              to_string(x_.indices.shape()), to_string(x_.values.shape()));
    }
    if (x_.length < x_.values.size()) {
      call.refuse<ShapeError>("length is {}, but {} value(s) are stored. Give the length of the full vector.",
                              x_.length, x_.values.size());
    }
    if (y != nullptr && y->shape() != Dims{x_.length}) {
      call.refuse<ShapeError>("y is {}, but the sparse vector's length is {}. Pass a vector of that length.",
                              to_string(y->shape()), x_.length);
    }
  }

  /// Only a sort shows whether they repeat.
  void check_unsorted() {
    const Call& call = execution.call();
    order_ = host_copy(execution, indices);
    std::int64_t* const numbers = numbers_in(order_);
    std::vector<std::pair<std::int64_t, std::int64_t>> entries;
    entries.reserve(static_cast<std::size_t>(indices.size()));
    for (std::int64_t i = 0; i < indices.size(); ++i) {
      if (numbers[i] < 0 || numbers[i] >= x_.length) {
        const DType shown = x_.indices.dtype() == DType::u64 ? DType::u64 : DType::i64;
        call.refuse<ShapeError>("indices[{}] is {}, but the vector's length is {}. Use 0 to {}.", i,
                                to_string(Constant::of(numbers[i]), shown), x_.length, x_.length - 1);
      }
      entries.emplace_back(numbers[i], i);
    }
    std::sort(entries.begin(), entries.end());
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (i > 0 && entries[i].first == entries[i - 1].first) {
        call.refuse<ShapeError>(
            "indices[{}] and indices[{}] are both {}, so that element has two values. Add them up, or drop "
            "one.",
            entries[i - 1].second, entries[i].second, entries[i].first);
      }
      numbers[i] = entries[i].second;
    }
  }

  const SparseVector& x_;
  /// In the host's memory: the places of the indices, from the least up. Nothing if they rise already.
  Array order_;
};

Array run_iamax(const Op& op, const SparseVector& x, const Site& site) {
  SparseJob job(op, x, {}, {}, site);
  Execution& execution = job.execution;
  if (x.length == 0)
    execution.call().refuse<ShapeError>("x's length is 0, and there is no iamax of nothing. Check it first.");
  job.describe_as({"isamax", "idamax", "", "", "ihamax", "ibamax"});
  const Array& z = job.prepare_plain(DType::i64, {});
  std::int64_t position = 0;  // The first of equal magnitudes, if all are 0.
  if (x.values.size() > 0) {
    job.sort();
    execution.reduce_aside({.reduction = Reduction::argamax, .compute = compute_dtype(x.values.dtype())},
                           ~AxisMask{0}, job.values, {}, z);
    const std::int64_t stored = execution.read(z);
    if (job.element<bool>(job.values, stored)) position = job.element<std::int64_t>(job.indices, stored);
  }
  fill_aside(execution, z, position);
  return job.finish();
}

template <class Options>
std::pair<SparseVector, Options> read_sparse(NamedCall& call) {
  std::int64_t length = 0;
  call.require("length", length);
  const auto options = read_options<Options>(call);
  return {{call.array(call.op.operand_count() - 1), call.array(0), length}, options};
}

Results to_sparse_by_name(NamedCall& call) {
  call.check_all_read();
  const SparseVector sparse = to_sparse(call.array(0), call.site);
  return std::vector{sparse.values, sparse.indices};
}

Results iamax_by_name(NamedCall& call) {
  return run_iamax(call.op, read_sparse<std::monostate>(call).first, call.site);
}

template <Array (*routine)(const SparseVector&, const VectorOptions&, Site)>
Results unary_by_name(NamedCall& call) {
  const auto [x, options] = read_sparse<VectorOptions>(call);
  return routine(x, options, call.site);
}

template <class Options, Array (*routine)(const SparseVector&, const Array&, const Options&, Site)>
Results binary_by_name(NamedCall& call) {
  const auto [x, options] = read_sparse<Options>(call);
  return routine(x, call.array(1), options, call.site);
}

Results scal_by_name(NamedCall& call) {
  const auto [x, options] = read_sparse<ScalOptions>(call);
  return scal(x, options, call.site).values;
}

consteval Op on_sparse(Op op, bool takes_y = false) {
  op.op_class = OpClass::linalg;
  op.dtypes = op.dtypes | dtypes::floats;
  op.operands = {"values", takes_y ? "y" : "indices", takes_y ? "indices" : nullptr};
  op.apart = takes_y ? 0b100 : 0b10;
  op.apart_dtypes = dtypes::integers;
  return op;
}

constexpr std::array sparse_rows{
    Op{.name = "linalg.to_sparse",
       .op_class = OpClass::linalg,
       .dtypes = dtypes::storable,
       .panics = Panics::never,
       .by_name = to_sparse_by_name,
       .summary = "The values and the indices of a vector's elements that aren't 0"},
    on_sparse({.name = "linalg.to_dense",
               .dtypes = dtypes::storable,
               .panics = Panics::never,
               .by_name = unary_by_name<to_dense>,
               .nd4j = "toDense",
               .summary = "A sparse vector in full"}),
    on_sparse({.name = "linalg.sparse_iamax",
               .by_name = iamax_by_name,
               .nd4j = "sparse iamax",
               .summary = "The first position of the greatest magnitude, in the full vector"}),
    on_sparse({.name = "linalg.sparse_dot",
               .by_name = binary_by_name<VectorOptions, dot>,
               .nd4j = "doti",
               .summary = "The dot product of a sparse vector and a dense one"},
              true),
    on_sparse({.name = "linalg.sparse_asum",
               .by_name = unary_by_name<asum>,
               .nd4j = "sparse asum",
               .summary = "The sum of a sparse vector's magnitudes"}),
    on_sparse({.name = "linalg.sparse_nrm2",
               .by_name = unary_by_name<nrm2>,
               .nd4j = "sparse nrm2",
               .summary = "The Euclidean norm of a sparse vector"}),
    on_sparse({.name = "linalg.sparse_axpy",
               .by_name = binary_by_name<AxpyOptions, axpy>,
               .nd4j = "axpyi",
               .summary = "alpha times a sparse vector, plus a dense one"},
              true),
    on_sparse({.name = "linalg.sparse_scal",
               .by_name = scal_by_name,
               .nd4j = "sparse scal",
               .summary = "The values of alpha times a sparse vector"}),
};

const OpFamily sparse_family(sparse_rows);

}  // namespace

SparseVector to_sparse(const Array& x, Site site) {
  Execution execution({&row(sparse_rows, "linalg.to_sparse"), site, {x}});
  if (x.rank() != 1)
    execution.call().refuse<ShapeError>("x must be a vector. Flatten it with reshape({{-1}}).");
  const Array dense = execution.resident(x);
  const Selection selection(execution, dense);
  const Dims shape{selection.count()};
  selection.write_values(dense, execution.prepare(x.dtype(), shape));
  Array indices = execution.temporary(DType::i64, shape, Order::c);
  selection.write_coordinates(0, indices);
  return {std::move(indices), execution.finish(), x.size()};
}

Array to_dense(const SparseVector& x, const VectorOptions& options, Site site) {
  SparseJob job(row(sparse_rows, "linalg.to_dense"), x, {}, options.out, site);
  const Array& z = job.execution.prepare(x.values.dtype(), {x.length});
  job.keep_clear_of(z);
  fill_aside(job.execution, z, 0);
  if (x.values.size() > 0) job.execution.run(plan_scatter(job.values, job.indices, z));
  return job.execution.finish();
}

std::int64_t iamax(const SparseVector& x, Site site) {
  return run_iamax(row(sparse_rows, "linalg.sparse_iamax"), x, site).item<std::int64_t>(site);
}

Array dot(const SparseVector& x, const Array& y, const VectorOptions& options, Site site) {
  SparseJob job(row(sparse_rows, "linalg.sparse_dot"), x, y, options.out, site);
  return job.reduce({"sdoti", "ddoti", "", "", "hdoti", "bdoti"},
                    {.reduction = Reduction::summation, .summation = formula_id<formulas::Dot>},
                    x.values.size() > 0 ? job.gather(job.execution.resident(y), job.indices) : Array());
}

Array asum(const SparseVector& x, const VectorOptions& options, Site site) {
  return SparseJob(row(sparse_rows, "linalg.sparse_asum"), x, {}, options.out, site)
      .reduce({"sasum", "dasum", "", "", "hasum", "basum"}, {.reduction = Reduction::norm1});
}

Array nrm2(const SparseVector& x, const VectorOptions& options, Site site) {
  return SparseJob(row(sparse_rows, "linalg.sparse_nrm2"), x, {}, options.out, site)
      .reduce({"snrm2", "dnrm2", "", "", "hnrm2", "bnrm2"}, {.reduction = Reduction::norm2});
}

Array axpy(const SparseVector& x, const Array& y, const AxpyOptions& options, Site site) {
  SparseJob job(row(sparse_rows, "linalg.sparse_axpy"), x, y, options.out, site);
  Execution& execution = job.execution;
  const Constant alpha = execution.call().constant(options.alpha, y.dtype(), "alpha");
  job.alpha = &options.alpha;
  job.describe_as({"saxpyi", "daxpyi", "", "", "haxpyi", "baxpyi"});
  const Array& z = job.prepare_plain(y.dtype(), y.shape());
  job.keep_clear_of(z);
  execution.copy(execution.resident(y), z);
  const double factor = element_as_double(alpha.bytes.data(), y.dtype());
  if (x.values.size() > 0 && factor != 0) {  // As in BLAS, an alpha of 0 doesn't read x.
    GatherPlan plan = plan_scatter(job.values, job.indices, z);
    plan.kind = GatherKind::accumulate;
    plan.alpha = factor;
    execution.run(plan);
  }
  return job.finish();
}

SparseVector scal(const SparseVector& x, const ScalOptions& options, Site site) {
  SparseJob job(row(sparse_rows, "linalg.sparse_scal"), x, {}, options.out, site);
  Execution& execution = job.execution;
  const Array alpha = execution.temporary(x.values.dtype(), {}, Order::c);
  fill_aside(execution, alpha, options.alpha, "alpha");
  job.alpha = &options.alpha;
  job.describe_as({"sscal", "dscal", "", "", "hscal", "bscal"});
  job.prepare_plain(x.values.dtype(), x.values.shape());
  execution.map(mapping_of<formulas::Multiply>(), {Source(job.values), Source(alpha, alpha_place)});
  return {x.indices, job.finish(), x.length};
}

}  // namespace opx::linalg
