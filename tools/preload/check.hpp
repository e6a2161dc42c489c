#pragma once

#include <array>
#include <optional>
#include <vector>

#include "call.hpp"

namespace opx::preload {

struct Findings {
  Index nan_count = 0;
  Index inf_count = 0;
  Index negative_inf_count = 0;
  /// The first result that has a counted element, and its first such in row-major order.
  const Operand* result = nullptr;
  Flawed first{};
  /// The operand that `first` is inherited from, if any, and what it held.
  const Operand* source = nullptr;
  Flaws source_flaws = 0;
};

/// Where an operand's flaws reach. It allocates only if there are some.
class Marks {
 public:
  void survey(const Operand& operand);
  [[nodiscard]] Flaws reaching(const Flawed& element) const;

 private:
  std::vector<Flaws> rows_;
  std::vector<Flaws> columns_;
  std::vector<Flaws> elements_;
  Index width_ = 0;
  Flaws all_ = 0;
};

/// The panic check of one call.
class Judge {
 public:
  /// Before the call, since it surveys the operands that will be overwritten.
  explicit Judge(const Call& call);
  std::optional<Findings> verdict(Flaws watched, bool only_new);

 private:
  void survey(bool overwritten);
  [[nodiscard]] Flaws inherited(std::size_t source, const Operand& result, const Flawed& element) const;
  void name_source(Findings& findings) const;

  const Call& call_;
  std::array<Marks, Call::most_operands> marks_;
};

}  // namespace opx::preload
