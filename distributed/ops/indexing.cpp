// `take` and `scatter_add` pick slices of their first operand. What they pick has that operand's shape, with
// the axes of the indices in the place of `axis`.

#include <algorithm>
#include <cmath>

#include "array/elements/dtypes.hpp"
#include "distributed/ops/rows.hpp"
#include "distributed/ops/sums.hpp"
#include "executioner/panic/intended_infs.hpp"

namespace opx::mpi {
namespace {

/// Returns how many axes of what is picked follow those of the indices.
std::size_t axes_after_indices(const ShardedCall& call) {
  const std::size_t rank = call.operands[0].shape().size();
  const std::optional<std::size_t> axis = axis_option(call, rank);
  return axis ? rank - 1 - *axis : 0;
}

/// Returns how many axes of what is picked follow the sharded axis of the first operand.
std::size_t picked_axes_after(const ShardedCall& call, const Shard& shard) {
  const std::optional<std::size_t> axis = axis_option(call, shard.part.shape().size());
  if (!axis || *axis == shard.axis) refuse_sharded_axis(call);
  const Array& indices = call.operands[1];
  if (is_sharded(indices)) {
    refuse_call<ConfigError>(
        call,
        "the indices are sharded too, but every row needs all of them. Use mpi::gather on one of the two. To "
        "give each row indices of its own, use take_along_axis or put_along_axis.");
  }
  return shard.axis > *axis ? axes_after(shard) : axes_after(shard) - 1 + indices.shape().size();
}

/// Returns this rank's indices and, unless they are a number, its values.
std::vector<Array> own_indices_and_values(const ShardedCall& call, const Shard& model) {
  const Array& indices = call.operands[1];
  const std::size_t trailing = axes_after_indices(call);
  const std::size_t after = axes_after(model) + (is_sharded(indices) ? trailing : 0);
  const std::size_t rank = indices.shape().size();
  if (after < trailing || after - trailing >= rank) {
    refuse_call<ConfigError>(call,
                             "values is sharded along an axis of the plain target. Shard the target alike, "
                             "or use mpi::gather on the values.");
  }
  if (indices.shape()[rank - 1 - (after - trailing)] != rows_of(model).extent())
    refuse_call<ShapeError>(call,
                            "indices and values differ along the sharded axis. Give each row an index.");
  std::vector<Array> parts{part_for(call, indices, model, after - trailing)};
  if (call.operands.size() > 2) parts.push_back(part_for(call, call.operands[2], model, after));
  return parts;
}

/// Returns a copy of the target. Narrower floats become f64, and so do the values, so that they are rounded
/// once and a rank's share can't overflow.
Array widened_target(const ShardedCall& call, std::vector<Array>& indices_and_values,
                     Attributes& attributes) {
  const Unobserved unobserved;
  const Array& target = call.operands[0];
  target.assign(target, call.site);  // This refuses a target that can't be written.
  const bool has_number = indices_and_values.size() == 1;
  // The op must see a mixture of dtypes to refuse it.
  const bool widens = dtypes::floats.has(target.dtype()) && target.dtype() != DType::f64 &&
                      (has_number || indices_and_values[1].dtype() == target.dtype());
  if (widens && has_number) {
    const Scalar number = *attributes.at("values").get_if<Scalar>();
    const auto rounded =
        full({}, number, {.dtype = DType::f32, .device = Device::cpu()}, call.site).item<double>();
    // A number that overflows mustn't pass for a mask.
    if (std::isfinite(rounded)) attributes["values"] = rounded;
  } else if (widens) {
    indices_and_values[1] = indices_and_values[1].astype(DType::f64, call.site);
  }
  return target.astype(widens ? DType::f64 : target.dtype(), call.site);
}

/// Returns whether this rank has finite values so large that an f64 sum of them may overflow.
bool has_huge_values(const ShardedCall& call) {
  if (call.operands[0].dtype() != DType::f64) return false;
  const Unobserved unobserved;
  const Array given = call.operands.size() > 2
                          ? call.operands[2]
                          : full({}, *call.attributes.at("values").get_if<Scalar>(), {.dtype = DType::f64});
  const Array& values = is_sharded(given) ? shard_of(given)->part : given;
  const Condition is_huge = (cond::greater(0x1p900) || cond::less(-0x1p900)) && !cond::infinite();
  return values.dtype() == DType::f64 && count(values, is_huge).item<std::int64_t>() > 0;
}

/// Returns x times a factor below 1, in which a mask is still a mask.
Array scaled_copy(const Array& x, double scale) {
  Array scaled = x * scale;
  if (infs_are_intended(x)) declare_infs_intended(scaled);
  return scaled;
}

/// Returns this rank's term of the sum, times `scale`. Only the first rank's has the target's old contents.
Array own_scattered_sums(const ShardedCall& call, const Shard& model, double scale = 1) {
  std::vector<Array> operands = own_indices_and_values(call, model);
  Attributes attributes = call.attributes;
  const Array old = widened_target(call, operands, attributes);
  operands.insert(operands.begin(), old);
  if (scale != 1) {
    const Unobserved unobserved;
    operands[0] = scaled_copy(old, scale);
    if (operands.size() > 2) {
      operands[2] = scaled_copy(operands[2], scale);
    } else {
      const Scalar number = *attributes.at("values").get_if<Scalar>();
      attributes["values"] = full({}, number, {.dtype = DType::f64}).item<double>() * scale;
    }
  }
  const Rows& rows = rows_of(model);
  const PartScope scope(rows.first(), rows.count());
  const auto add = [&] {
    Array sums = execute(call.op, operands, attributes, call.site)[0];
    if (is_watching()) synchronize(call.site);
    return sums;
  };
  if (rows.group->rank == 0) return add();
  // The op panics for an old NaN or Inf that it adds to, so it must see those on every rank.
  const bool checks_old = non_finites_of(old) != 0;
  if (checks_old) add();
  {
    const Unobserved unobserved;
    // Unlike +0, -0 leaves every number as it is.
    operands[0] = full_like(old, dtypes::floats.has(old.dtype()) ? Scalar(-0.0) : Scalar(0), call.site);
    if (checks_old) return add();
  }
  return add();
}

bool has_any_inf(const Array& x) {
  const Unobserved unobserved;
  return dtypes::floats.has(x.dtype()) && any(isinf(x)).item<bool>();
}

/// Says whether this rank's sums have Infs, and whether all of those are intended.
std::uint8_t inf_flags_of(const ShardedCall& call, const Array& sums) {
  if (!has_any_inf(sums)) return 0;
  // The op saw only widened copies, which don't record that their Infs came in as data.
  const auto brings_others = [](const Array& operand) {
    const Array& own = is_sharded(operand) ? shard_of(operand)->part : operand;
    return !infs_are_intended(own) && has_any_inf(own);
  };
  const bool is_mask = infs_are_intended(sums) && std::ranges::none_of(call.operands, brings_others);
  return is_mask ? Header::has_mask : Header::has_other_inf;
}

/// Returns a mask of the elements at which no rank's sums have an Inf. For f64 that takes a second round,
/// since the merging itself may have overflowed.
Array free_of_infs(const ShardedCall& call, const Array& own, const Array& sum) {
  if (call.operands[0].dtype() != DType::f64) return isfinite(sum);
  const Rows& rows = rows_of(first_shard_of(call));
  const auto partial = [&](Offer& offer) {
    offer.topic = topic_of(call, rows);
    return isinf(own).astype(DType::i32, call.site);
  };
  return sum_across(*rows.group, std::string(call.op), call.site, {partial},
                    [](const Array& counts, const Collective& /*collective*/) { return counts == 0; });
}

/// Rounds the ranks' sum into the target, and checks it.
void store_scattered_sums(const ShardedCall& call, const Array& own, const Array& sum,
                          const Collective& collective) {
  const Array& target = call.operands[0];
  const bool has_mask = collective.any_rank(Header::has_mask);
  Array overflows;
  {
    const Unobserved unobserved;
    const Array rounded = sum.astype(target.dtype(), call.site);
    // `check_merged` can't tell an overflow from an Inf that some rank had.
    if (has_mask || collective.any_rank(Header::has_inf))
      overflows = where(free_of_infs(call, own, sum), rounded, 0);
    if (overflows.has_value() && !has_any_inf(overflows)) overflows = Array();
    const bool has_others = overflows.has_value() || collective.any_rank(Header::has_other_inf);
    if (has_mask && !has_others) declare_infs_intended(rounded);
    target.assign(rounded, call.site);
    if (has_others) state_of(target).buffer->provenance().set_infs_intended(false);
  }
  collective.check_merged(target);
  if (overflows.has_value() && collective.any_rank(Header::has_inf))
    collective.check_made(overflows, Header::has_inf);
}

/// Each rank adds its values to an array of its own, and the target gets the sum of those.
Array scatter_add_across(const ShardedCall& call) {
  const Shard& model = first_shard_of(call);
  const Rows& rows = rows_of(model);
  const auto downscaled = [&] { return own_scattered_sums(call, model, downscale_for(DType::f64)); };
  // This has a NaN or Inf only where the operands make one, since it is downscaled if it might overflow.
  Array own;
  Term term{[&](Offer& offer) {
    offer.topic = topic_of(call, rows);
    const bool may_overflow = is_watching() && has_huge_values(call);
    own = may_overflow ? downscaled() : own_scattered_sums(call, model);
    offer.non_finites = inf_flags_of(call, own);
    const Unobserved unobserved;
    return may_overflow ? own_scattered_sums(call, model) : own;
  }};
  if (call.operands[0].dtype() == DType::f64) term.downscaled = downscaled;
  const auto finish = [&](const Array& sum, const Collective& collective) {
    store_scattered_sums(call, own, sum, collective);
    return call.operands[0];
  };
  return sum_across(*rows.group, std::string(call.op), call.site, term, finish);
}

}  // namespace

Array run_take(const ShardedCall& call) {
  const Shard& model = first_shard_of(call);
  if (is_sharded(call.operands[0]))
    return run_on_parts(call, {model.part, call.operands[1]}, model, picked_axes_after(call, model));
  return run_on_parts(call, {call.operands[0], model.part}, model,
                      axes_after(model) + axes_after_indices(call));
}

Array run_scatter_add(const ShardedCall& call) {
  const Shard* const target = shard_of(call.operands[0]);
  if (target == nullptr) return scatter_add_across(call);
  const std::size_t after = picked_axes_after(call, *target);
  std::vector<Array> parts{target->part, call.operands[1]};
  if (call.operands.size() > 2) parts.push_back(part_for(call, call.operands[2], *target, after));
  return run_on_parts(call, parts, *target, axes_after(*target));
}

}  // namespace opx::mpi
