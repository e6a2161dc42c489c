#include "opx/sparse.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "array/elements/convert.hpp"
#include "backends/formula_id.hpp"
#include "executioner/movement.hpp"
#include "linalg/blas_job.hpp"
#include "linalg/rows.hpp"

namespace opx::linalg {
namespace {

/// A panic's message calls the place after the operands "alpha".
constexpr std::uint8_t alpha_place = input_slots;

/// The operands are those of the dense routine, and then the indices.
Call call_of(const Op& op, const SparseVector& x, Input y, const Site& site) {
  if (y.array == nullptr) return {&op, site, {x.values, x.indices}};
  return {&op, site, {x.values, y, x.indices}};
}

/// A call on a sparse vector, which has passed its checks.
class SparseJob : public BlasJob {
 public:
  SparseJob(Execution& running, const SparseVector& x, Input y) : BlasJob(running), x_(x) {
    check_shapes(y.array);
    values = execution.resident(x.values);
    const Array given = execution.resident(x.indices);
    // Broadcast indices repeat. Two are enough to show that, and all of them might not fit in memory.
    const bool repeats = given.strides()[0] == 0 && given.size() > 2;
    indices = as_indices(execution, repeats ? stretch_of(given, 0, 0, 2) : given);
    if (first_bad_index(execution, indices, 0, x.length, true)) check_unsorted();
  }

  /// Records the routine for the profile, with the number of stored values as n.
  void describe_as(const Names& names) { describe(names, {no_size, x_.values.size(), no_size}); }

  /// Returns the elements of a resident vector at the indices `at`, which isn't empty.
  Array gather(const Array& from, const Array& at) {
    Array gathered = execution.temporary(from.dtype(), at.shape(), Order::c);
    execution.run_unchecked(plan_gather(from, 0, at, gathered));
    return gathered;
  }

  /// Sorts the indices, and the values with them.
  void sort() {
    if (!order_.has_value()) return;
    const Array order = execution.resident(order_);
    indices = gather(indices, order);
    values = gather(values, order);
  }

  /// Copies the indices and the values if writing z could overwrite them.
  void keep_clear_of(const Array& z) {
    for (Array* const stored : {&indices, &values}) {
      if (may_overlap(*stored, z)) *stored = dense_copy(execution, *stored, stored->dtype());
    }
  }

  /// Writes a result of rank 0. `y` is an empty handle, or has an element for each value.
  void reduce(const Names& names, Reducing reducing, const Array& y = {}) {
    describe_as(names);
    reducing.compute = compute_dtype(values.dtype());
    prepare_plain(values.dtype(), {});
    execution.reduce(reducing, ~AxisMask{0}, values, y);
  }

  /// Reads one element of a resident vector. It waits for the device.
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

  /// Refuses indices that are out of range or repeat. Only sorting them shows a repeat.
  void check_unsorted() {
    const Call& call = execution.call();
    order_ = host_copy(execution, indices);
    auto* const numbers = reinterpret_cast<std::int64_t*>(state_of(order_).address());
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
  /// The permutation that sorts the indices, in host memory. It is an empty handle if they are sorted.
  Array order_;
};

template <class Options, class Body>
Array dispatch_sparse(const Op& op, const SparseVector& x, Input y, const Options& options, const Site& site,
                      const Body& body) {
  Array out;
  if constexpr (HasFields<Options>) out = options.out;
  std::optional<SparseJob> job;  // The profile reads its record after the body has returned.
  return dispatch(call_of(op, x, y, site), out, {options, x.length}, [&](Execution& execution) {
    body(job.emplace(execution, x, y));
    job->write_back();
  });
}

Array run_iamax(const Op& op, const SparseVector& x, const Site& site) {
  return dispatch_sparse(op, x, {}, no_options, site, [&](SparseJob& job) {
    Execution& execution = job.execution;
    if (x.length == 0)
      execution.call().refuse<ShapeError>(
          "x's length is 0, and there is no iamax of nothing. Check it first.");
    job.describe_as({"isamax", "idamax", "", "", "ihamax", "ibamax"});
    const Array& z = job.prepare_plain(DType::i64, {});
    std::int64_t position = 0;  // If all values are 0, the first position wins the tie.
    if (x.values.size() > 0) {
      job.sort();
      execution.reduce_unchecked(
          {.reduction = Reduction::argamax, .compute = compute_dtype(x.values.dtype())}, ~AxisMask{0},
          job.values, {}, z);
      const std::int64_t stored = execution.read(z);
      if (job.element<bool>(job.values, stored)) position = job.element<std::int64_t>(job.indices, stored);
    }
    fill_unchecked(execution, z, position);
  });
}

SparseVector sparse_of(const Call& call, std::int64_t length) {
  return {*call.inputs[call.op->operand_count() - 1].array, *call.inputs[0].array, length};
}

std::vector<Array> to_sparse_by_name(const Array& x, Site site) {
  const SparseVector sparse = to_sparse(x, site);
  return {sparse.values, sparse.indices};
}

Array iamax_by_name(const Call& call, std::int64_t length) {
  return run_iamax(*call.op, sparse_of(call, length), call.site);
}

template <Array (*routine)(const SparseVector&, const VectorOptions&, Site)>
Array unary_by_name(const Call& call, std::int64_t length, const VectorOptions& options) {
  return routine(sparse_of(call, length), options, call.site);
}

template <class Options, Array (*routine)(const SparseVector&, const Array&, const Options&, Site)>
Array binary_by_name(const Call& call, std::int64_t length, const Options& options) {
  return routine(sparse_of(call, length), *call.inputs[1].array, options, call.site);
}

Array scal_by_name(const Call& call, std::int64_t length, const ScalOptions& options) {
  return scal(sparse_of(call, length), options, call.site).values;
}

consteval Op on_sparse(Op op, bool takes_y = false) {
  op.op_class = OpClass::linalg;
  op.dtypes = op.dtypes | dtypes::floats;
  op.operands = {"values", takes_y ? "y" : "indices", takes_y ? "indices" : nullptr};
  op.own_dtype_mask = takes_y ? 0b100 : 0b10;
  op.own_dtypes = dtypes::integers;
  op.argument = "length";
  return op;
}

constexpr std::array sparse_rows{
    Op{.name = "linalg.to_sparse",
       .op_class = OpClass::linalg,
       .dtypes = dtypes::storable,
       .panics = Panics::never,
       .by_name = calling<to_sparse_by_name>,
       .summary = "The values and the indices of a vector's elements that aren't 0"},
    on_sparse({.name = "linalg.to_dense",
               .dtypes = dtypes::storable,
               .panics = Panics::never,
               .by_name = calling<unary_by_name<to_dense>>,
               .nd4j = "toDense",
               .summary = "A sparse vector in full"}),
    on_sparse({.name = "linalg.sparse_iamax",
               .by_name = calling<iamax_by_name>,
               .nd4j = "sparse iamax",
               .summary = "The first position of the greatest magnitude, in the full vector"}),
    on_sparse({.name = "linalg.sparse_dot",
               .by_name = calling<binary_by_name<VectorOptions, dot>>,
               .nd4j = "doti",
               .summary = "The dot product of a sparse vector and a dense one",
               .flops = flops::per_element<2>},
              true),
    on_sparse({.name = "linalg.sparse_asum",
               .by_name = calling<unary_by_name<asum>>,
               .nd4j = "sparse asum",
               .summary = "The sum of a sparse vector's magnitudes",
               .flops = flops::per_element<1>}),
    on_sparse({.name = "linalg.sparse_nrm2",
               .by_name = calling<unary_by_name<nrm2>>,
               .nd4j = "sparse nrm2",
               .summary = "The Euclidean norm of a sparse vector",
               .flops = flops::per_element<2>}),
    on_sparse({.name = "linalg.sparse_axpy",
               .by_name = calling<binary_by_name<AxpyOptions, axpy>>,
               .nd4j = "axpyi",
               .summary = "alpha times a sparse vector, plus a dense one",
               .flops = flops::per_element<2>},
              true),
    on_sparse({.name = "linalg.sparse_scal",
               .by_name = calling<scal_by_name>,
               .nd4j = "sparse scal",
               .summary = "The values of alpha times a sparse vector",
               .flops = flops::per_element<1>}),
};

const OpFamily sparse_family(sparse_rows);

}  // namespace

SparseVector to_sparse(const Array& x, Site site) {
  SparseVector sparse;
  sparse.values = dispatch({&row(sparse_rows, "linalg.to_sparse"), site, {x}}, [&](Execution& execution) {
    if (x.rank() != 1)
      execution.call().refuse<ShapeError>("x must be a vector. Flatten it with reshape({{-1}}).");
    const Array dense = execution.resident(x);
    const Selection selection(execution, dense);
    const Dims shape{selection.count()};
    selection.write_values(dense, execution.prepare(x.dtype(), shape));
    sparse.indices = execution.temporary(DType::i64, shape, Order::c);
    execution.note_bytes(sparse.indices);
    selection.write_coordinates(0, sparse.indices);
  });
  sparse.length = x.size();
  return sparse;
}

Array to_dense(const SparseVector& x, const VectorOptions& options, Site site) {
  return dispatch_sparse(row(sparse_rows, "linalg.to_dense"), x, {}, options, site, [&](SparseJob& job) {
    const Array& z = job.execution.prepare(x.values.dtype(), {x.length});
    job.keep_clear_of(z);
    fill_unchecked(job.execution, z, 0);
    if (x.values.size() > 0) job.execution.run(plan_scatter(job.values, job.indices, z));
  });
}

std::int64_t iamax(const SparseVector& x, Site site) {
  return run_iamax(row(sparse_rows, "linalg.sparse_iamax"), x, site).item<std::int64_t>(site);
}

Array dot(const SparseVector& x, const Array& y, const VectorOptions& options, Site site) {
  return dispatch_sparse(row(sparse_rows, "linalg.sparse_dot"), x, y, options, site, [&](SparseJob& job) {
    job.execution.note_elements_read(y, x.values.size());
    job.reduce({"sdoti", "ddoti", "", "", "hdoti", "bdoti"},
               {.reduction = Reduction::summation, .summation = formula_id<formulas::Dot>},
               x.values.size() > 0 ? job.gather(job.execution.resident(y), job.indices) : Array());
  });
}

Array asum(const SparseVector& x, const VectorOptions& options, Site site) {
  return dispatch_sparse(row(sparse_rows, "linalg.sparse_asum"), x, {}, options, site, [&](SparseJob& job) {
    job.reduce({"sasum", "dasum", "", "", "hasum", "basum"}, {.reduction = Reduction::norm1});
  });
}

Array nrm2(const SparseVector& x, const VectorOptions& options, Site site) {
  return dispatch_sparse(row(sparse_rows, "linalg.sparse_nrm2"), x, {}, options, site, [&](SparseJob& job) {
    job.reduce({"snrm2", "dnrm2", "", "", "hnrm2", "bnrm2"}, {.reduction = Reduction::norm2});
  });
}

Array axpy(const SparseVector& x, const Array& y, const AxpyOptions& options, Site site) {
  return dispatch_sparse(row(sparse_rows, "linalg.sparse_axpy"), x, y, options, site, [&](SparseJob& job) {
    Execution& execution = job.execution;
    const Constant alpha = execution.call().constant(options.alpha, y.dtype(), "alpha");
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
  });
}

SparseVector scal(const SparseVector& x, const ScalOptions& options, Site site) {
  Array values =
      dispatch_sparse(row(sparse_rows, "linalg.sparse_scal"), x, {}, options, site, [&](SparseJob& job) {
        Execution& execution = job.execution;
        const Array alpha = execution.temporary(x.values.dtype(), {}, Order::c);
        fill_unchecked(execution, alpha, options.alpha, "alpha");
        job.describe_as({"sscal", "dscal", "", "", "hscal", "bscal"});
        job.prepare_plain(x.values.dtype(), x.values.shape());
        execution.map(mapping_of<formulas::Multiply>(), {Source(job.values), Source(alpha, alpha_place)});
      });
  return {x.indices, std::move(values), x.length};
}

}  // namespace opx::linalg
