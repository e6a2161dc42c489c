// Matrix products of sharded arrays. One that sums over the sharded axis gives every rank the whole result.

#include <limits>

#include "array/dtypes.hpp"
#include "distributed/rows.hpp"
#include "distributed/words.hpp"

namespace opx::mpi {
namespace {

template <class T>
const T& given(const ShardedCall& call, const char* name) {
  return *call.attributes.at(name).get_if<T>();
}

void require_matrices(const ShardedCall& call) {
  for (const Array& operand : call.operands) {
    if (operand.rank() != 2)
      refuse_call<ShapeError>(call, "across ranks it takes only matrices. Use mpi::local for a batch.");
  }
}

/// 16-bit floats add up in f32.
Array widened(const Array& x) { return dtypes::halves.has(x.dtype()) ? x.astype(DType::f32) : x; }

/// Where the row is at least the column, or at most.
Array triangle_of(const Array& square, bool lower) {
  const Array places = arange(square.shape()[0], {.dtype = DType::i64, .device = square.device()});
  return lower ? greater_equal(places.reshape({-1, 1}), places) : less_equal(places.reshape({-1, 1}), places);
}

Array sum_of_products(const ShardedCall& call, const Rows& rows, const std::vector<Array>& parts) {
  const bool is_syrk = call.op == "linalg.syrk";
  const DType dtype = parts[0].dtype();
  const auto& beta = given<Scalar>(call, "beta");
  bool reads_out = false;
  const auto partial = [&](Offer& offer) {
    offer.topic.dtype = dtype;
    offer.topic.details = details_of(call);
    Attributes attributes = call.attributes;
    attributes.erase("beta");
    std::vector<Array> operands = parts;
    {
      const Unobserved unobserved;
      reads_out = full({}, beta, {.dtype = dtypes::inexact.has(dtype) ? dtype : DType::f64}).item<bool>();
      const bool is_mixed =
          parts.back().dtype() != dtype || is_syrk;  // Which the op is to refuse or take as it is.
      for (Array& operand : operands) operand = is_mixed ? operand : widened(operand);
    }
    if (reads_out && !call.out.has_value())
      refuse_call<ConfigError>(call, "beta isn't 0, so it needs an out.");
    const PartScope scope(rows.first(), rows.count());
    Array product = execute(call.op, operands, attributes, call.site)[0];
    if (is_watching()) synchronize(call.site);
    check_plain_out(call, dtype, product.shape());
    return product;
  };
  const auto finish = [&](const Array& sum, const Collective& collective) {
    Array result = sum;
    Array judged;
    {
      const Unobserved unobserved;
      // The library may have added the two triangles up in different orders.
      if (is_syrk) result = where(triangle_of(sum, true), sum, sum.transpose());
      if (reads_out) result = result + multiply(widened(call.out), beta);
      judged = result = result.astype(dtype);
      if (call.out.has_value() && is_syrk) {
        const Array written = triangle_of(sum, given<std::string>(call, "uplo") == "lower");
        judged = where(written, result, 0);
        result = where(written, result, call.out);
      }
      if (call.out.has_value()) call.out.assign(std::exchange(result, call.out), call.site);
    }
    collective.judge(judged);
    return result;
  };
  return sum_across(*rows.group, std::string(call.op), call.site, partial, finish);
}

}  // namespace

Array sum_across(Group& group, std::string op, const Site& site, const std::function<Array(Offer&)>& partial,
                 const std::function<Array(const Array&, const Collective&)>& finish) {
  Array own;
  Array sum;
  std::int64_t reals = 0;
  Collective collective(group, std::move(op), site, [&](Offer& offer) {
    own = partial(offer);
    offer.flaws = flaws_of(own);
    const Unobserved unobserved;
    own = widened(own);
    reals = own.size() * (dtypes::complexes.has(own.dtype()) ? 2 : 1);
    if (reals > std::numeric_limits<int>::max())
      refuse<ShapeError>(offer.topic.op, site,
                         "MPI counts in 31 bits, and the result is too large. Work in slices.");
    if (std::cmp_less_equal(reals, Header().words.size())) {
      offer.words = words_of(own);
    } else {
      sum = own.to(Device::cpu()).copy();
    }
  });
  if (sum.has_value()) {
    collective.transfer(sum.size() * size_of(sum.dtype()), [&](MPI_Comm ours, MPI_Request* /*request*/) {
      // The ranks have just met, and the blocking call has the better algorithms.
      MPI_Allreduce(MPI_IN_PLACE, state_of(sum).address(), static_cast<int>(reals),
                    part_dtype(sum.dtype()) == DType::f32 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, ours);
    });
  } else {
    sum = array_of(collective.words(), own.dtype(), own.shape());
  }
  return finish(sum.to(own.device(), site), collective);
}

Array run_gemm(const ShardedCall& call) {
  require_matrices(call);
  const Array& a = call.operands[0];
  const Array& b = call.operands[1];
  if (a.shape()[1] != b.shape()[0])
    refuse_call<ShapeError>(call, "a must have as many columns as b has rows.");
  const Shard* const left = shard_of(a);
  const Shard* const right = shard_of(b);
  if (left != nullptr && left->axis == 0 && right == nullptr)
    return run_on_parts(call, {left->part, b}, *left, 1);
  if (right != nullptr && right->axis == 1 && left == nullptr)
    return run_on_parts(call, {a, right->part}, *right, 0);
  if ((left == nullptr && right == nullptr) || (left != nullptr && left->axis == 0) ||
      (right != nullptr && right->axis == 1))
    refuse_call<ShapeError>(call,
                            "a rank would need other ranks' rows. Sum over the sharded axis, as in "
                            "gemm(x.transpose(), y), or gather one operand.");
  if (left != nullptr && right != nullptr) check_same_rows(call, *left, *right);
  const Rows& rows = rows_of(left != nullptr ? *left : *right);
  return sum_of_products(
      call, rows,
      {left != nullptr ? left->part : rows.own(a, 1), right != nullptr ? right->part : rows.own(b, 0)});
}

Array run_syrk(const ShardedCall& call) {
  require_matrices(call);
  const Shard* const shard = shard_of(call.operands[0]);
  if (shard == nullptr || shard->axis != (given<bool>(call, "trans") ? 0 : 1))
    refuse_call<ShapeError>(call,
                            "it must sum over a's sharded axis, into a plain result. For rows, set trans.");
  return sum_of_products(call, rows_of(*shard), {shard->part});
}

Array run_trsm(const ShardedCall& call) {
  require_matrices(call);
  const Shard* const shard = shard_of(call.operands[1]);
  const std::size_t free_axis = given<std::string>(call, "side") == "left" ? 1 : 0;
  if (is_sharded(call.operands[0]) || shard == nullptr || shard->axis != free_axis)
    refuse_call<ShapeError>(
        call, "each rank must have all of a, and whole right-hand sides. Transpose b, or change the side.");
  return run_on_parts(call, {call.operands[0], shard->part}, *shard, 1 - free_axis);
}

}  // namespace opx::mpi
