#include "array/shard.hpp"

#include <utility>

#include "array/state.hpp"

namespace opx {
namespace {

class ShardBuffer final : public Buffer {
 public:
  explicit ShardBuffer(Shard own) : Buffer(nullptr, Device::cpu()), shard(std::move(own)) {}

  Shard shard;
};

}  // namespace

Array make_sharded(Shard shard) {
  has_shards.store(true, std::memory_order_relaxed);
  const Array part = shard.part;
  Dims shape = part.shape();
  shape[shard.axis] = shard.partition->extent();
  return make_array(std::make_shared<ShardBuffer>(std::move(shard)), part.dtype(),
                    dense_layout(shape, part.order()), 0,
                    {.device = part.device(),
                     .read_only = part.read_only(),
                     .device_agnostic = true,
                     .guarded = true,
                     .is_sharded = true});
}

const Shard* shard_of(const Array& array) {
  const ArrayState* const state = detail::ArrayAccess::state(array);
  return state != nullptr && state->is_sharded ? &static_cast<const ShardBuffer&>(*state->buffer).shard
                                               : nullptr;
}

}  // namespace opx
