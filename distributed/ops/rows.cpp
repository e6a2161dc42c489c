#include "distributed/ops/rows.hpp"

#include <algorithm>

#include "distributed/communication/remote_error.hpp"
#include "support/shares.hpp"

namespace opx::mpi {

Rows::Rows(std::shared_ptr<Group> ranks, std::vector<std::int64_t> all_starts)
    : group(std::move(ranks)), starts(std::move(all_starts)) {
  fingerprint = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(starts.data()), starts.size() * sizeof(std::int64_t)});
}

std::shared_ptr<const Rows> Rows::even(const std::shared_ptr<Group>& group, std::int64_t total) {
  std::vector<std::int64_t> starts;
  for (int rank = 0; rank <= group->size; ++rank) starts.push_back(first_row_of(rank, group->size, total));
  return std::make_shared<const Rows>(group, std::move(starts));
}

Array Rows::own(const Array& whole, std::size_t axis) const {
  return whole.slice(static_cast<std::int64_t>(axis), {first(), first() + count()});
}

Array Rows::run(const ShardedCall& call) const {
  switch (call.sharding) {
    case Sharding::gemm: return run_gemm(call);
    case Sharding::gemv: return run_gemv(call);
    case Sharding::dot: return run_dot(call);
    case Sharding::syrk: return run_syrk(call);
    case Sharding::trsm: return run_trsm(call);
    case Sharding::along_axes: return run_along_axes(call);
    case Sharding::along_axis: return run_along_axis(call);
    case Sharding::by_item: return run_by_item(call);
    case Sharding::take: return run_take(call);
    case Sharding::scatter_add: return run_scatter_add(call);
    case Sharding::pad: return run_pad(call);
    case Sharding::tile: return run_tile(call);
    default: return run_elementwise(call);
  }
}

const Shard& shard_for(const char* asked, const Array& x, const Site& site) {
  if (const Shard* const shard = shard_of(x)) return *shard;
  refuse<ConfigError>(fmt::format("{}({})", asked, describe(x)), site,
                      "the array isn't sharded. Make one with mpi::load, scatter or from_rows.");
}

std::string details_of(const ShardedCall& call) {
  std::string text;
  for (const Array& operand : call.operands) {
    text += (text.empty() ? "" : ", ") + describe(operand);
    if (const Shard* const shard = shard_of(operand)) text += fmt::format(" by axis {}", shard->axis);
  }
  for (const auto& [name, value] : call.attributes) {
    if (const auto* const list = value.get_if<Dims>()) text += fmt::format(", {} {}", name, to_string(*list));
    if (const auto* const dtype = value.get_if<DType>())
      text += fmt::format(", {} {}", name, to_string(*dtype));
    if (const auto* const number = value.get_if<Scalar>())
      text += fmt::format(", {} {}", name, to_string(*number));
    if (const auto* const word = value.get_if<std::string>()) text += fmt::format(", {} {}", name, *word);
    if (const auto* const flag = value.get_if<bool>(); flag != nullptr && *flag) text += ", " + name;
  }
  return text;
}

Topic topic_of(const ShardedCall& call, const Rows& rows) {
  return {std::string(call.op), call.operands[0].dtype(), details_of(call), rows.fingerprint, true};
}

void refuse_sharded_axis(const ShardedCall& call) {
  refuse_call<ConfigError>(call, "this isn't done along the sharded axis. Name another, or use mpi::gather.");
}

const Shard& first_shard_of(const ShardedCall& call) {
  const auto sharded = std::ranges::find_if(call.operands, is_sharded);
  if (sharded == call.operands.end())
    refuse_call<ShapeError>(call, "out is sharded, but no operand is. Pass a plain out.");
  return *shard_of(*sharded);
}

std::optional<std::size_t> axis_option(const ShardedCall& call, std::size_t rank) {
  const auto found = call.attributes.find("axis");
  if (found == call.attributes.end()) return std::nullopt;
  const Unobserved unobserved;
  const auto axis = full({}, *found->second.get_if<Scalar>(), {.dtype = DType::i64, .device = Device::cpu()})
                        .item<std::int64_t>();
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count)
    refuse_call<ShapeError>(call,
                            fmt::format("there is no axis {} among {}. Name one that exists.", axis, rank));
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

Array part_for(const ShardedCall& call, const Array& operand, const Shard& model, std::size_t after) {
  if (const Shard* const shard = shard_of(operand)) {
    check_same_rows(call, model, *shard);
    if (axes_after(*shard) == after) return shard->part;
    refuse_call<ShapeError>(
        call,
        "counted from the last, the arrays are sharded along different axes. Use keep_dims, or gather one.");
  }
  const std::size_t rank = operand.shape().size();
  if (rank <= after) return operand;
  const std::size_t axis = rank - 1 - after;
  if (operand.shape()[axis] == rows_of(model).extent()) return rows_of(model).own(operand, axis);
  if (operand.shape()[axis] == 1) return operand;
  refuse_call<ShapeError>(call, fmt::format("{} doesn't broadcast along the sharded axis. Give it 1 or all "
                                            "{} rows, or shard it with mpi::with_rows.",
                                            describe(operand), rows_of(model).extent()));
}

void check_same_rows(const ShardedCall& call, const Shard& one, const Shard& other) {
  const Rows& left = rows_of(one);
  const Rows& right = rows_of(other);
  if (&left == &right) return;
  if (left.group != right.group)
    refuse_call<ConfigError>(call, "the arrays are of different communicators. Gather one.");
  if (left.starts != right.starts)
    refuse_call<ShapeError>(call,
                            "the ranks have other rows of one array than of the other. Shard both alike, as "
                            "with mpi::with_rows.");
}

Array run_sharded_along(const ShardedCall& call, const std::vector<Array>& parts, const Shard& model,
                        std::int64_t axis) {
  const auto axis_in = [axis](const Array& x) {
    return static_cast<std::size_t>(axis < 0 ? axis + x.rank() : axis);
  };
  const Shard* const out = shard_of(call.out);
  if (call.out.has_value() && (out == nullptr || out->axis != axis_in(call.out)))
    refuse_call<ShapeError>(call,
                            "the result is sharded, so out must be too, along the same axis. Make it with "
                            "zeros_like, or mpi::with_rows.");
  if (out != nullptr) check_same_rows(call, model, *out);
  const Rows& rows = rows_of(model);
  unsigned whole_operands = 0;
  for (std::size_t place = 0; place < std::min(parts.size(), call.operands.size()); ++place) {
    if (&state_of(parts[place]) == &state_of(call.operands[place])) whole_operands |= 1U << place;
  }
  const PartScope scope(rows.first(), rows.count(), axis, whole_operands);
  Array part;
  try {
    part = call.on_parts(parts, out != nullptr ? out->part : Array());
  } catch (const Error&) {
    // The message gains the rank, since the shapes in it are those of this rank's parts.
    std::rethrow_exception(
        unpack_remote_error(pack_remote_error(std::current_exception(), ThisRank::get().rank)));
  }
  // A GPU's panic must arrive while its rows are still known.
  if (part.device() != Device::cpu() && is_watching()) synchronize(call.site);
  return out != nullptr ? call.out : make_sharded({part, axis_in(part), model.partition});
}

void check_plain_out(const ShardedCall& call, DType dtype, const Dims& shape) {
  if (!call.out.has_value()) return;
  const std::string problem =
      fmt::format("every rank gets all of the result, so out must be a plain, writable {}{}.",
                  to_string(dtype), to_string(shape));
  if (call.out.dtype() != dtype) refuse_call<DTypeError>(call, problem);
  if (shard_of(call.out) != nullptr || call.out.shape() != shape || call.out.read_only())
    refuse_call<ShapeError>(call, problem);
}

Array run_elementwise(const ShardedCall& call) {
  const auto sharded = std::ranges::find_if(call.operands, is_sharded);
  const Shard& model = *shard_of(sharded != call.operands.end() ? *sharded : call.out);
  std::vector<Array> parts;
  parts.reserve(call.operands.size());
  for (const Array& operand : call.operands)
    parts.push_back(part_for(call, operand, model, axes_after(model)));
  return run_on_parts(call, parts, model, axes_after(model));
}

}  // namespace opx::mpi
