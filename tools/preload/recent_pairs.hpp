#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace opx::preload {

/// A cache that keeps two entries at each of its places, which the top bits of a hash choose. With one, two
/// entries that a loop needs would often evict each other at each call.
template <class Entry, std::size_t places>
class RecentPairs {
 public:
  /// Returns null if neither entry at the place of `hash` matches.
  template <class Matches>
  [[nodiscard]] Entry* find(std::uint64_t hash, const Matches& matches) {
    auto& [newer, older] = pairs_[place_of(hash)];
    return matches(newer) ? &newer : matches(older) ? &older : nullptr;
  }

  /// Returns the entry that `add` would evict.
  Entry& oldest(std::uint64_t hash) { return pairs_[place_of(hash)][1]; }

  Entry& add(std::uint64_t hash, const Entry& entry) {
    auto& [newer, older] = pairs_[place_of(hash)];
    older = newer;
    return newer = entry;
  }

  template <class Visit>
  void for_each(const Visit& visit) {
    for (auto& pair : pairs_) {
      for (Entry& entry : pair) visit(entry);
    }
  }

  void clear() { pairs_.fill({}); }

 private:
  static_assert(std::has_single_bit(places));
  static std::size_t place_of(std::uint64_t hash) { return hash >> (64 - std::countr_zero(places)); }

  std::array<std::array<Entry, 2>, places> pairs_{};
};

}  // namespace opx::preload
