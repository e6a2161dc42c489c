#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>

#include "array/provenance.hpp"

namespace opx {

/// Which values an op must report if it writes them.
struct Watch {
  bool nan = false;
  bool inf = false;
  /// Only those that it made, not those that it inherited.
  bool only_new = false;
  /// For each input: it is a number that was finite until it took the array's dtype, so what comes of it is
  /// new.
  std::array<bool, 3> overflowed{};

  [[nodiscard]] bool any() const { return nan || inf; }
  [[nodiscard]] bool covers(double value) const {
    return (nan && std::isnan(value)) || (inf && std::isinf(value));
  }
};

/// A NaN or Inf in a result. It holds values, not pointers: the operands may be gone when it is read.
struct BadElement {
  /// Row-major in the result.
  std::int64_t index = 0;
  double value = 0;
  /// What each operand gave to this element. Of many values, the worst, or nothing if all are finite.
  /// BLAS has two more: `out`, and the worse of alpha and beta.
  std::array<std::optional<double>, 4> operands{};

  /// A NaN from a NaN, or an Inf from anything not finite.
  [[nodiscard]] bool inherits_from(const std::optional<double>& operand) const {
    return operand && (std::isnan(value) ? std::isnan(*operand) : !std::isfinite(*operand));
  }
  /// The slot that it inherits from. Of several, the first with the same Inf, as `where` would have picked.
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
};

/// What a watched op wrote that isn't finite, whether or not it is to be reported. For each flaw, it has a
/// bit for each source: an operand that handed one on, the same where that was -Inf, or the op itself.
struct Sightings {
  static constexpr std::size_t made = 8;
  static constexpr std::size_t source_of(std::size_t slot, bool negative) {
    return 2 * slot + (negative ? 1 : 0);
  }
  static constexpr unsigned bit(Flaw flaw, std::size_t source) {
    return 1U << (static_cast<std::size_t>(flaw) * (made + 1) + source);
  }

  [[nodiscard]] bool has(Flaw flaw, std::size_t source) const { return (bits & bit(flaw, source)) != 0; }
  [[nodiscard]] bool has(Flaw flaw) const { return (bits & (bit(flaw, made + 1) - bit(flaw, 0))) != 0; }

  void add(const BadElement& element) {
    if (std::isfinite(element.value)) return;
    const std::optional<std::size_t> parent = element.parent();
    bits |= bit(flaw_of(element.value), parent ? source_of(*parent, element.operands[*parent] < 0) : made);
  }

  unsigned bits = 0;
};

struct Findings {
  std::int64_t nan_count = 0;
  std::int64_t inf_count = 0;
  /// Set if either count is above 0. On the heap, since clearing it would cost every op.
  std::unique_ptr<BadElement> first;

  /// Of `inf_count`.
  std::int64_t negative_inf_count = 0;
  Sightings sightings{};

  [[nodiscard]] bool any() const { return sightings.bits != 0; }

  void add(const BadElement& element, Watch watch) {
    sightings.add(element);
    count(element, watch);
  }

  /// Counts `element` if it is watched for. Another of its kind must have been added.
  void count(const BadElement& element, Watch watch) {
    if (!watch.covers(element.value) || (watch.only_new && element.inherited())) return;
    ++(std::isnan(element.value) ? nan_count : inf_count);
    if (element.value < 0) ++negative_inf_count;
    keep_if_first(element);
  }

  void merge(const Findings& other) {
    nan_count += other.nan_count;
    inf_count += other.inf_count;
    negative_inf_count += other.negative_inf_count;
    sightings.bits |= other.sightings.bits;
    if (other.first) keep_if_first(*other.first);
  }

 private:
  void keep_if_first(const BadElement& element) {
    if (!first || element.index < first->index) first = std::make_unique<BadElement>(element);
  }
};

}  // namespace opx
