#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>

#include "array/provenance.hpp"
#include "support/common/non_finite.hpp"

namespace opx {

/// Which values an op must report if it writes them.
struct Watch {
  bool nan = false;
  bool inf = false;
  /// Only values that the op made are reported, not those that it inherited.
  bool only_new = false;
  /// An input's flag is set if it is a number that overflowed in the array's dtype, so its Inf counts as new.
  std::array<bool, 3> overflowed{};
  /// Bit i is set if the Infs of a `BadElement`'s operand i are intended, so inheriting one isn't reported.
  std::uint8_t intended = 0;

  [[nodiscard]] bool any() const { return nan || inf; }
  [[nodiscard]] bool covers(double value) const {
    return (nan && std::isnan(value)) || (inf && std::isinf(value));
  }
};

/// A NaN or Inf in a result. It holds values, not pointers: the operands may be gone when it is read.
struct BadElement {
  /// The row-major index in the result.
  std::int64_t index = 0;
  double value = 0;
  /// Each operand's value for this element. Where many values contribute, it is a NaN among them, else an
  /// Inf, else nothing. BLAS has two more operands: `out`, and alpha or beta, picked by the same rule.
  std::array<std::optional<double>, 4> operands{};

  [[nodiscard]] bool inherits_from(const std::optional<double>& operand) const {
    if (!operand || std::isfinite(*operand)) return false;
    const auto kind = [](double number) { return std::isnan(number) ? nan_bit : inf_bit; };
    return (inherited_from(kind(*operand)) & kind(value)) != 0;
  }
  /// Returns the slot that the value is inherited from. The first with the same Inf wins, as in `where`.
  [[nodiscard]] std::optional<std::size_t> parent() const {
    const auto* found = std::find(operands.begin(), operands.end(), value);
    if (found == operands.end() || std::isfinite(value)) {
      found = std::find_if(operands.begin(), operands.end(),
                           [this](const auto& operand) { return inherits_from(operand); });
    }
    if (found == operands.end()) return std::nullopt;
    return found - operands.begin();
  }
  [[nodiscard]] bool inherited() const { return parent().has_value(); }
  /// Whether it is an Inf, and every operand that it may have come from is among the `intended`.
  [[nodiscard]] bool is_intended(unsigned intended) const {
    unsigned same = 0;
    unsigned not_finite = 0;
    for (std::size_t slot = 0; slot < operands.size(); ++slot) {
      if (operands[slot] == value) same |= 1U << slot;
      if (inherits_from(operands[slot])) not_finite |= 1U << slot;
    }
    return std::isinf(value) && not_finite != 0 && ((same != 0 ? same : not_finite) & ~intended) == 0;
  }
};

/// Where a watched op's NaNs and Infs came from, reported or not. Each kind has two bits for each operand,
/// the second for a negative value, and one for the op itself.
struct NonFiniteSources {
  static constexpr std::size_t made = 8;
  static constexpr std::size_t source_of(std::size_t slot, bool negative) {
    return 2 * slot + (negative ? 1 : 0);
  }
  static constexpr unsigned bit(NonFiniteKind non_finite, std::size_t source) {
    return 1U << (static_cast<std::size_t>(non_finite) * (made + 1) + source);
  }

  [[nodiscard]] bool has(NonFiniteKind non_finite, std::size_t source) const {
    return (bits & bit(non_finite, source)) != 0;
  }
  [[nodiscard]] bool has(NonFiniteKind non_finite) const {
    return (bits & (bit(non_finite, made + 1) - bit(non_finite, 0))) != 0;
  }

  void add(const BadElement& element) {
    if (std::isfinite(element.value)) return;
    const std::optional<std::size_t> parent = element.parent();
    bits |= bit(non_finite_kind_of(element.value),
                parent ? source_of(*parent, element.operands[*parent] < 0) : made);
  }

  unsigned bits = 0;
};

struct Findings {
  std::int64_t nan_count = 0;
  std::int64_t inf_count = 0;
  /// It is set if either count is above 0. It lives on the heap, since clearing it would slow every op.
  std::unique_ptr<BadElement> first;

  /// How many of `inf_count` are -Inf.
  std::int64_t negative_inf_count = 0;
  NonFiniteSources sources_seen{};

  [[nodiscard]] bool any() const { return sources_seen.bits != 0; }

  void add(const BadElement& element, Watch watch) {
    sources_seen.add(element);
    count(element, watch);
  }

  /// Counts `element` if it is watched for. An element of the same kind must have been added before.
  void count(const BadElement& element, Watch watch) {
    if (!watch.covers(element.value) || (watch.only_new && element.inherited())) return;
    if (watch.intended != 0 && element.is_intended(watch.intended)) return;
    ++(std::isnan(element.value) ? nan_count : inf_count);
    if (element.value < 0) ++negative_inf_count;
    keep_if_first(element);
  }

  void merge(const Findings& other) {
    nan_count += other.nan_count;
    inf_count += other.inf_count;
    negative_inf_count += other.negative_inf_count;
    sources_seen.bits |= other.sources_seen.bits;
    if (other.first) keep_if_first(*other.first);
  }

 private:
  void keep_if_first(const BadElement& element) {
    if (!first || element.index < first->index) first = std::make_unique<BadElement>(element);
  }
};

}  // namespace opx
