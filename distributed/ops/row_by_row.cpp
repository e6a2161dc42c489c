// These rules run an op on each rank's own rows, with no message, if it leaves the sharded axis alone.

#include <algorithm>

#include "distributed/ops/rows.hpp"

namespace opx::mpi {
namespace {

/// Returns how many of an operand's axes come before those of an item.
std::size_t batch_rank_of(const ShardedCall& call, std::size_t place) {
  const std::size_t rank = call.operands[place].shape().size();
  return rank - std::min<std::size_t>(rank, call.items.ranks.at(place));
}

const Dims& list_named(const ShardedCall& call, const char* name) {
  return *call.attributes.at(name).get_if<Dims>();
}

}  // namespace

Array run_along_axis(const ShardedCall& call) {
  const Shard& model = first_shard_of(call);
  std::size_t rank = 0;
  for (const Array& operand : call.operands) rank = std::max(rank, operand.shape().size());
  const std::optional<std::size_t> axis = axis_option(call, rank);
  if (!axis || *axis == rank - 1 - axes_after(model)) refuse_sharded_axis(call);
  const Array& first = call.operands[0];
  if (call.out.has_value() && &state_of(call.out) == &state_of(first) && !is_sharded(first)) {
    refuse_call<ConfigError>(call,
                             "the array that it writes isn't sharded, so each rank would write only its own "
                             "rows. Shard it with mpi::with_rows, or use mpi::gather on the others.");
  }
  return run_elementwise(call);
}

Array run_by_item(const ShardedCall& call) {
  const Shard& model = first_shard_of(call);
  std::size_t batch_rank = 0;
  std::size_t batch_axes_after = 0;
  for (std::size_t i = call.operands.size(); i-- > 0;) {
    batch_rank = std::max(batch_rank, batch_rank_of(call, i));
    const Shard* const shard = shard_of(call.operands[i]);
    if (shard == nullptr) continue;
    if (shard->axis >= batch_rank_of(call, i)) {
      refuse_call<ConfigError>(
          call, fmt::format("it works along the sharded axis of {}, so a rank would need other ranks' rows. "
                            "Use mpi::gather on that array{}.",
                            describe(call.operands[i]),
                            call.items.ranks.at(i) == Items::whole ? "" : ", or shard a leading axis"));
    }
    batch_axes_after = batch_rank_of(call, i) - 1 - shard->axis;
  }
  std::vector<Array> parts;
  parts.reserve(call.operands.size());
  for (std::size_t i = 0; i < call.operands.size(); ++i) {
    const std::size_t item_rank = call.operands[i].shape().size() - batch_rank_of(call, i);
    parts.push_back(part_for(call, call.operands[i], model, batch_axes_after + item_rank));
  }
  return run_sharded_along(call, parts, model, static_cast<std::int64_t>(batch_rank - 1 - batch_axes_after));
}

Array run_pad(const ShardedCall& call) {
  const Shard& shard = first_shard_of(call);
  const Dims& widths = list_named(call, "widths");
  // One width, or one pair, stands for all axes. The op itself refuses an empty list.
  for (const std::size_t side : {2 * shard.axis, 2 * shard.axis + 1}) {
    if (widths.empty() || widths[side % widths.size()] == 0) continue;
    refuse_call<ConfigError>(call, "the sharded axis can't be padded. Give it {0, 0}, or use mpi::gather.");
  }
  return run_elementwise(call);
}

Array run_tile(const ShardedCall& call) {
  const std::size_t after = axes_after(first_shard_of(call));
  const Dims& reps = list_named(call, "reps");
  if (after < reps.size() && reps[reps.size() - 1 - after] != 1)
    refuse_call<ConfigError>(call, "the sharded axis can't be repeated. Give it 1, or use mpi::gather.");
  return run_elementwise(call);
}

}  // namespace opx::mpi
