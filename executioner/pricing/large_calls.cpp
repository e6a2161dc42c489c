#include "executioner/pricing/large_calls.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "executioner/device/devices.hpp"
#include "executioner/pricing/op_sequences.hpp"
#include "support/process/lifetime.hpp"

namespace opx::pricing {
namespace {

/// Calls of one class have the same dtypes and orders, and extents within a factor of two.
std::uint8_t size_class_of(const Observation& observation) {
  std::uint64_t hash = 0;
  for (const Input& input : observation.call.inputs) {
    hash = hashed(hash, 1);
    if (input.array == nullptr) continue;
    const ArrayState& state = state_of(*input.array);
    hash = hashed(hash, 4 * static_cast<unsigned>(state.dtype) + static_cast<unsigned>(state.layout.order));
    for (const std::int64_t extent : state.layout.shape)
      hash = hashed(hash, std::bit_width(static_cast<std::uint64_t>(extent)));
  }
  return static_cast<std::uint8_t>(1 + hash % 255);
}

/// Hashes the place of the array in its buffer, and a few of its elements, since the program can write to
/// it unseen.
std::uint64_t fingerprint_of(const ArrayState& array, std::uint64_t hash) {
  constexpr std::uint64_t probes = 8;
  const Layout& layout = array.layout;
  const auto element_bytes = static_cast<std::int64_t>(size_of(array.dtype));
  hash = hashed(hashed(hash, array.offset), layout.size);
  std::array<const std::byte*, probes> elements{};
  for (std::uint64_t probe = 1; probe <= probes; ++probe) {
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
      const auto fraction = static_cast<std::int64_t>(hashed(probe, 16 * axis) >> 54U);
      offset +=
          (std::min<std::int64_t>(layout.shape[axis], INT32_MAX) * fraction >> 10) * layout.strides[axis];
    }
    // Each element is likely to miss the caches, and this lets the misses overlap.
    __builtin_prefetch(elements[probe - 1] = array.address() + offset * element_bytes);
  }
  for (const std::byte* const element : elements) {
    std::uint64_t bits = 0;
    if (element_bytes == 4) {
      std::memcpy(&bits, element, 4);
    } else {
      std::memcpy(&bits, element, std::min<std::size_t>(element_bytes, 8));
    }
    hash = hashed(hash, bits);
  }
  return hash;
}

/// The operands that a thread's sites have had. It is a cache, so it may take an old one for new.
class SeenOperands {
 public:
  /// Returns whether the operand was there already, and adds it if not.
  bool has_or_adds(const std::shared_ptr<Buffer>& buffer, std::uint64_t fingerprint) {
    Set& set = set_of(buffer.get());
    for (const Entry& entry : set) {
      if (entry.buffer == buffer.get() && entry.fingerprint == fingerprint && !entry.life.expired())
        return true;
    }
    const auto free = std::ranges::find_if(set, [](const Entry& entry) { return entry.life.expired(); });
    (free != set.end() ? *free : set[fingerprint % set.size()]) = {buffer.get(), fingerprint, buffer};
    return false;
  }

  /// Does the same for the array at a place in a site's calls. Reading a model's weights takes several cache
  /// misses, so a place that has had a long run of repeats is checked only now and then.
  bool is_repeat(const ArrayState& array, std::uint64_t place, std::uint8_t size_class) {
    constexpr std::uint32_t long_run = 64;
    constexpr std::uint32_t one_in = 7;
    const std::uint64_t key = hashed(hashed(place, 0), size_class);
    Run& run = runs_[key % runs_.size()];
    if (run.key != key) run = {key};
    ++run.calls;
    if (run.calls > long_run && run.calls % one_in != 0) return true;
    __builtin_prefetch(&set_of(array.buffer.get()));
    if (has_or_adds(array.buffer, fingerprint_of(array, place))) return true;
    run.calls = 0;
    return false;
  }

  void forget(const Buffer* written) {
    for (Entry& entry : set_of(written)) {
      if (entry.buffer == written) entry = {};
    }
  }

 private:
  struct Entry {
    const Buffer* buffer = nullptr;
    std::uint64_t fingerprint = 0;
    /// It tells the buffer from a later one at the same address.
    std::weak_ptr<Buffer> life;
  };
  struct Run {
    std::uint64_t key = 0;
    std::uint32_t calls = 0;
  };
  using Set = std::array<Entry, 16>;

  Set& set_of(const Buffer* buffer) {
    return sets_[hashed(0, reinterpret_cast<std::uintptr_t>(buffer)) % sets_.size()];
  }

  std::array<Set, 64> sets_;
  std::array<Run, 128> runs_;
};

bool can_be_followed(const ArrayState& array) {
  // A workspace's arrays don't last, and holding on to one would make the next cycle allocate.
  return array.buffer != nullptr && !array.guarded && dtypes::storable.has(array.dtype) &&
         is_cpu(array.buffer->device()) &&
         array.layout.size >= large_call_bytes / 4 / static_cast<std::int64_t>(size_of(array.dtype));
}

std::uint8_t repeats_of(const Observation& observation, std::uint8_t size_class) {
  const std::uint64_t site = hashed(site_hash(observation.call), sequence_epoch());
  const Buffer* const written = observation.has_out && observation.result != nullptr
                                    ? state_of(*observation.result).buffer.get()
                                    : nullptr;
  unsigned repeats = 0;
  unsigned place = 0;
  for (const Input& input : observation.call.inputs) {
    if (input.array == nullptr) continue;
    const ArrayState& array = state_of(*input.array);
    if (can_be_followed(array) && array.buffer.get() != written) {
      SeenOperands& seen = PerThread<SeenOperands>::get();
      if (seen.is_repeat(array, site + place, size_class)) repeats |= 1U << place;
    }
    ++place;
  }
  return static_cast<std::uint8_t>(repeats);
}

}  // namespace

bool is_product(const Op& op) { return op.takes_mixed_orders; }

[[gnu::noinline]] void study_call(const Observation& observation, profiler::CallRecord& record) {
  if (record.bytes >= large_call_bytes) record.size_class = size_class_of(observation);
  // A GPU's op is recorded after its arrays have gone.
  if (!is_cpu(observation.device)) return;
  SeenOperands* const seen = PerThread<SeenOperands>::existing();
  if (seen != nullptr && observation.has_out && observation.result != nullptr) {
    const ArrayState& out = state_of(*observation.result);
    // A small array that has a buffer to itself is no part of an operand that is followed.
    if (out.buffer != nullptr && (out.buffer->bytes() == 0 || out.buffer->bytes() >= large_call_bytes / 4))
      seen->forget(out.buffer.get());
  }
  if (record.size_class != 0 && (record.penalties.bits() != 0 || is_product(*observation.call.op)))
    record.repeats = repeats_of(observation, record.size_class);
  const bool follows_sequence = add_to_sequence(observation, record);
  studied_bytes[0] = follows_sequence ? 0 : large_call_bytes;
  studied_bytes[1] = PerThread<SeenOperands>::existing() != nullptr ? 0 : studied_bytes[0];
}

}  // namespace opx::pricing
