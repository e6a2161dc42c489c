#pragma once

#include <string>

#include "executioner/panic/panic.hpp"
#include "executioner/rank_link.hpp"
#include "support/common/panic_text.hpp"

namespace opx {

class PanicMessage {
 public:
  /// `ranks` may be null.
  PanicMessage(const PanicEvent& event, const RankLink* ranks);

  /// The index of the first bad element.
  [[nodiscard]] const Dims& index() const { return index_; }
  /// The cause is empty if the value was inherited.
  [[nodiscard]] const std::string& cause() const { return cause_; }
  /// Says where the NaN or Inf in an operand came from. It is empty if there was none.
  [[nodiscard]] const std::string& source() const { return source_; }
  /// `dump` says what was saved, and may be empty.
  [[nodiscard]] std::string text(const std::string& dump) const;

 private:
  const PanicEvent& event_;
  Dims index_;
  std::string rank_;
  std::string cause_;
  std::string source_;
};

NonFiniteCounts counts_of(const Findings& findings);

}  // namespace opx
