// Neighbouring lines are sorted a panel at a time: short ones side by side in a sorting network, and long
// ones one after another.

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <memory>
#include <optional>

#include "backends/cpu/order/element_bits.hpp"
#include "backends/cpu/order/key_sort.hpp"
#include "backends/cpu/order/least_keys.hpp"
#include "backends/cpu/order/sort_scheme.hpp"
#include "backends/cpu/runtime/odometer.hpp"
#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {
namespace {

/// Decoding has written +0 for each zero, and one NaN for all. This puts back those of x, in their order.
template <class Bits>
void restore_zeros_and_nans(const SortPlan& plan, const Bits* x, Bits* z) {
  const formulas::KeyRule rule = plan.rule;
  const std::int64_t x_step = plan.along.strides[x_slot];
  const std::int64_t z_step = plan.along.strides[z_slot];
  std::int64_t zeros_end = 0;
  std::int64_t nans_end = plan.along.extent;
  for (std::int64_t above = nans_end; zeros_end < above;) {
    const std::int64_t middle = (zeros_end + above) / 2;
    if (formulas::sort_key(z[middle * z_step], rule) <= 0) {
      zeros_end = middle + 1;
    } else {
      above = middle;
    }
  }
  const auto infinity = static_cast<Bits>(rule.infinity >> (64 - 8 * sizeof(Bits)));
  for (std::int64_t i = plan.along.extent; i-- > 0;) {
    const Bits bits = x[i * x_step];
    const auto magnitude = static_cast<Bits>(bits & std::numeric_limits<Bits>::max() >> 1U);
    if (magnitude == 0) z[--zeros_end * z_step] = bits;
    if (magnitude > infinity) z[--nans_end * z_step] = bits;
  }
}

/// Sorts one thread's panels.
template <class Key>
class PanelSorter {
 public:
  PanelSorter(const SortPlan& plan, const SortScheme& scheme, const Axis& across, const Team& team)
      : plan_(plan), scheme_(scheme), across_(across), team_(team) {
    if (scheme.method == SortMethod::least_keys) least_.emplace(plan.rule, length_, plan.kept);
  }

  void sort(const Odometer& place, std::int64_t lines) {
    lines_ = lines;
    x_ = address_of(plan_.x) + place.offsets[x_slot] * bytes_;
    if (plan_.values.buffer != nullptr) values_ = address_of(plan_.values) + place.offsets[z_slot] * bytes_;
    if (plan_.indices.buffer == nullptr) return sort_values();
    indices_ = reinterpret_cast<std::int64_t*>(address_of(plan_.indices)) + place.offsets[y_slot];

    const std::byte* const elements =
        is_in_place(x_slot) ? x_ : gather(room<std::byte>(elements_room, count() * bytes_));
    switch (scheme_.method) {
      case SortMethod::network: sort_indices_by_network(elements); break;
      case SortMethod::whole_lines: sort_indices(elements); break;
      case SortMethod::least_keys: select_indices(elements); break;
    }
    for (std::int64_t line = 0; values_ != nullptr && line < lines; ++line) take_values(line);
  }

 private:
  enum Room : std::uint8_t { elements_room, keys_room, words_room };

  [[nodiscard]] bool uses_network() const { return scheme_.method == SortMethod::network; }
  [[nodiscard]] Strides strides_of(Slot slot) const {
    return {across_.strides[slot], plan_.along.strides[slot]};
  }
  /// The layout of a panel in scratch memory.
  [[nodiscard]] Strides own_strides() const {
    return uses_network() ? Strides{1, scheme_.panel_lines} : Strides{length_, 1};
  }
  /// The network's panel always has all its lanes, whatever the unused ones hold.
  [[nodiscard]] std::int64_t count() const {
    return length_ * (uses_network() ? scheme_.panel_lines : lines_);
  }
  [[nodiscard]] std::int64_t padded_count() const {
    if (!uses_network()) return count();
    return scheme_.panel_lines * static_cast<std::int64_t>(std::bit_ceil(
                                     static_cast<std::uint64_t>(std::max(length_, network_rows))));
  }
  /// Whether the operand's panel is one contiguous line, which needs no copy.
  [[nodiscard]] bool is_in_place(Slot slot) const {
    return !uses_network() && scheme_.panel_lines == 1 && plan_.along.strides[slot] == 1;
  }

  /// A thread keeps its scratch memory for good, so a large block comes from the pool instead.
  template <class T>
  T* room(Room kind, std::int64_t items) {
    constexpr std::int64_t most_kept = std::int64_t{1} << 18U;
    constexpr std::array kept{Scratch::x_tile, Scratch::y_tile, Scratch::z_tile};
    const std::int64_t bytes = items * std::int64_t{sizeof(T)};
    if (Memory& block = blocks_[kind]; block.bytes < bytes) {
      block.owner = bytes > most_kept ? allocate_host_buffer(static_cast<std::size_t>(bytes)) : nullptr;
      block.address = block.owner ? block.owner->address() : scratch(kept[kind], bytes);
      block.bytes = bytes;
    }
    return reinterpret_cast<T*>(blocks_[kind].address);
  }

  /// Whether the network's own transposes can read or write the operand's panel.
  template <class Word>
  [[nodiscard]] bool has_whole_lines(Slot slot, std::int64_t bytes, std::int64_t length) const {
    return uses_network() && bytes == std::int64_t{sizeof(Word)} && lines_ == network_lines<Word> &&
           length >= lines_ && plan_.along.strides[slot] == 1;
  }
  template <class Word>
  [[nodiscard]] auto lines_of(Word* first, Slot slot) const {
    std::array<Word*, network_lines<Word>> lines;
    for (std::int64_t line = 0; line < std::ssize(lines); ++line)
      lines[line] = first + line * across_.strides[slot];
    return lines;
  }

  /// Writes the kept part of a panel of elements of that many bytes.
  template <class Word>
  void scatter(const void* panel, void* target, Slot slot, std::int64_t bytes) const {
    if (!has_whole_lines<Word>(slot, bytes, plan_.kept))
      return move(panel, own_strides(), target, strides_of(slot), plan_.kept, bytes);
    sort_kernels<Word>().store_columns(static_cast<const Word*>(panel), plan_.kept,
                                       lines_of(static_cast<Word*>(target), slot).data());
  }

  const std::byte* gather(std::byte* target) const {
    if (is_in_place(x_slot)) return x_;
    if (has_whole_lines<Key>(x_slot, bytes_, length_)) {
      kernels_.load_columns(lines_of(reinterpret_cast<const Key*>(x_), x_slot).data(), length_,
                            reinterpret_cast<Key*>(target));
    } else {
      move(x_, strides_of(x_slot), target, own_strides(), length_, bytes_);
    }
    return target;
  }

  /// `copy_block` is fastest if the target's rows are contiguous.
  void move(const void* from, Strides from_strides, void* to, Strides to_strides, std::int64_t length,
            std::int64_t bytes) const {
    const auto* const source = static_cast<const std::byte*>(from);
    auto* const target = static_cast<std::byte*>(to);
    if (to_strides.row != 1 || lines_ == 1)
      return copy_block(source, from_strides, target, to_strides, lines_, length, bytes);
    copy_block(source, {from_strides.column, from_strides.row}, target, {to_strides.column, 1}, length,
               lines_, bytes);
  }

  void sort_values() {
    const bool is_as_wide = bytes_ == std::int64_t{sizeof(Key)};
    Key* const keys = is_as_wide && is_in_place(z_slot) ? reinterpret_cast<Key*>(values_)
                                                        : room<Key>(keys_room, padded_count());
    std::byte* const elements =
        is_as_wide ? reinterpret_cast<std::byte*>(keys) : room<std::byte>(elements_room, count() * bytes_);
    const bool loses_bits = kernels_.encode(gather(elements), keys, count(), plan_.rule);
    if (uses_network()) {
      kernels_.sort_columns(keys, length_);
    } else {
      for (std::int64_t line = 0; line < lines_; ++line) sort_keys(keys + line * length_, length_, team_);
    }
    kernels_.decode(keys, is_in_place(z_slot) ? values_ : elements, count(), plan_.rule);
    if (!is_in_place(z_slot)) scatter<Key>(elements, values_, z_slot, bytes_);
    for (std::int64_t line = 0; loses_bits && line < lines_; ++line) {
      visit_element_bits(bytes_, [&]<class Bits>(Bits /*type*/) {
        restore_zeros_and_nans(plan_, reinterpret_cast<const Bits*>(x_) + line * across_.strides[x_slot],
                               reinterpret_cast<Bits*>(values_) + line * across_.strides[z_slot]);
      });
    }
  }

  void sort_indices_by_network(const std::byte* elements) {
    constexpr auto lanes = static_cast<std::uint64_t>(network_lines<std::int64_t>);
    Key* const keys = room<Key>(keys_room, count());
    auto* const words = room<std::int64_t>(words_room, padded_count());
    kernels_.encode(elements, keys, count(), plan_.rule);
    const Packing packing = kernels_.pack(keys, words, count(), std::countr_zero(lanes));
    sort_kernels<std::int64_t>().sort_columns(words, length_);
    unpack_positions(keys, words, length_, lanes, lines_, packing, team_);
    scatter<std::int64_t>(words, indices_, y_slot, sizeof(std::int64_t));
  }

  void sort_indices(const std::byte* elements) {
    const bool is_direct = is_in_place(y_slot) && plan_.kept == length_;
    Key* const keys = room<Key>(keys_room, length_);
    std::int64_t* const words = is_direct ? indices_ : room<std::int64_t>(words_room, count());
    for (std::int64_t line = 0; line < lines_; ++line) {
      kernels_.encode(elements + line * length_ * bytes_, keys, length_, plan_.rule);
      sort_positions(keys, length_, words + line * length_, team_);
    }
    if (!is_direct) scatter<std::int64_t>(words, indices_, y_slot, sizeof(std::int64_t));
  }

  void select_indices(const std::byte* elements) {
    const Strides strides = strides_of(y_slot);
    for (std::int64_t line = 0; line < lines_; ++line) {
      const std::int64_t* const positions = least_->find(elements + line * length_ * bytes_, team_);
      for (std::int64_t i = 0; i < plan_.kept; ++i)
        indices_[line * strides.row + i * strides.column] = positions[i];
    }
  }

  /// Writes a line's values from the indices that have been written.
  void take_values(std::int64_t line) const {
    visit_element_bits(bytes_, [&]<class Bits>(Bits /*type*/) {
      const auto steps = plan_.along.strides;
      const Bits* const x = reinterpret_cast<const Bits*>(x_) + line * across_.strides[x_slot];
      const std::int64_t* const indices = indices_ + line * across_.strides[y_slot];
      Bits* const z = reinterpret_cast<Bits*>(values_) + line * across_.strides[z_slot];
      for (std::int64_t i = 0, kept = plan_.kept; i < kept; ++i)
        z[i * steps[z_slot]] = x[indices[i * steps[y_slot]] * steps[x_slot]];
    });
  }

  struct Memory {
    std::shared_ptr<Buffer> owner;
    std::byte* address = nullptr;
    std::int64_t bytes = 0;
  };

  const SortPlan& plan_;
  const SortScheme& scheme_;
  const Axis& across_;
  const Team& team_;
  const SortKernels<Key>& kernels_ = sort_kernels<Key>();
  const std::int64_t length_ = plan_.along.extent;
  const std::int64_t bytes_ = plan_.rule.element_bytes;
  std::optional<LeastKeys<Key>> least_;
  std::array<Memory, 3> blocks_;
  // These four describe the present panel.
  std::int64_t lines_ = 0;
  const std::byte* x_ = nullptr;
  std::byte* values_ = nullptr;
  std::int64_t* indices_ = nullptr;
};

template <class Key>
void sort_panels(const SortPlan& plan, int threads) {
  // Sorting an element takes several times as long as an elementwise op does, and selecting doesn't.
  const std::int64_t cost = LeastKeys<Key>::pays(plan.along.extent, plan.kept) ? 1 : 4;
  const Team team(Team::worth(plan.lines.size * plan.along.extent * cost, threads));
  const Team alone(1);
  Loop panels = plan.lines;
  Cut::ensure_axis(panels, 0);
  const SortScheme scheme = sort_scheme_of(plan, panels.axes[0], team.size());
  const Cut cut(panels, 0, scheme.panel_lines);
  const bool shares_each_line = scheme.method == SortMethod::whole_lines && 2 * panels.size <= team.size() &&
                                plan.along.extent >= Team::least_share;
  (shares_each_line ? alone : team).for_each_range(panels.size, [&](std::int64_t begin, std::int64_t end) {
    PanelSorter<Key> sorter(plan, scheme, cut.whole, shares_each_line ? team : alone);
    for (Odometer place(panels, begin); begin < end; ++begin, place.advance())
      sorter.sort(place, cut.length_at(place));
  });
}

}  // namespace

template <>
Outcome run(const SortPlan& plan, const RunOptions& options) {
  if (plan.rule.element_bytes == 8) {
    sort_panels<std::int64_t>(plan, options.threads);
  } else {
    sort_panels<std::int32_t>(plan, options.threads);
  }
  return {};
}

}  // namespace opx::cpu
