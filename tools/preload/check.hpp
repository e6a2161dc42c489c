#pragma once

#include <array>
#include <optional>
#include <vector>

#include "call.hpp"
#include "support/common/panic_text.hpp"

namespace opx::preload {

struct RoutineFindings {
  NonFiniteCounts counts{};
  /// The first result that has a counted element, and its first such in row-major order.
  const Operand* result = nullptr;
  NonFiniteElement first{};
  /// The operand that `first` is inherited from, if any, and what it held.
  const Operand* source = nullptr;
  NonFiniteMask source_non_finites = 0;
};

/// The result elements that an operand's NaNs and Infs reach. It allocates only if there are some.
class Marks {
 public:
  void survey(const Operand& operand);
  [[nodiscard]] NonFiniteMask reaching(const NonFiniteElement& element) const;
  [[nodiscard]] bool empty() const {
    return all_ == 0 && rows_.empty() && columns_.empty() && elements_.empty();
  }

 private:
  std::vector<NonFiniteMask> rows_;
  std::vector<NonFiniteMask> columns_;
  std::vector<NonFiniteMask> elements_;
  Index width_ = 0;
  NonFiniteMask all_ = 0;
};

/// The panic check of one call.
class PanicCheck {
 public:
  /// This serves a call whose overwritten operands held no NaN or Inf.
  PanicCheck() = default;
  /// Construct it before the call, since it scans the operands that will be overwritten.
  explicit PanicCheck(const Call& call) { survey(call, true); }
  [[nodiscard]] bool has_marks() const { return !std::ranges::all_of(marks_, &Marks::empty); }
  std::optional<RoutineFindings> verdict(const Call& call, NonFiniteMask watched, bool only_new);

 private:
  void survey(const Call& call, bool overwritten);
  [[nodiscard]] NonFiniteMask inherited(const Call& call, std::size_t source, const Operand& result,
                                        const NonFiniteElement& element) const;
  void name_source(const Call& call, RoutineFindings& findings) const;

  std::array<Marks, Call::most_operands> marks_;
};

}  // namespace opx::preload
