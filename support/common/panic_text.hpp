#pragma once

// libopx and the preload share this wording of a panic, and of the summary of logged panics.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opx {

struct NonFiniteCounts {
  std::int64_t nan = 0;
  /// This includes the negative ones.
  std::int64_t inf = 0;
  std::int64_t negative_inf = 0;
};

/// A headline, and then lines under labels.
class PanicText {
 public:
  explicit PanicText(const NonFiniteCounts& counts);

  /// Adds a labelled line, unless `text` is empty.
  void add(std::string_view label, std::string_view text);
  void add_each(std::string_view label, const std::vector<std::string>& texts);
  /// `function` may be empty.
  void add_site(std::string site, std::string_view function);
  void add_inf_counts();
  /// Says how to allow the value: `OPX_PANIC_ON=new` if it was inherited, else `OPX_PANIC_SKIP=skip_entry`.
  void add_hint(bool is_inherited, const std::string& skip_entry);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  NonFiniteCounts counts_;
  std::string text_;
};

std::string inherited_origin(std::string_view operand, bool held_nan);
std::string made_origin(bool inputs_are_finite);

/// A site whose panics were logged.
struct LoggedSite {
  std::string op_at_site;
  std::int64_t times = 0;
  /// `first_panic_text` makes this.
  std::string first;
};

std::string first_panic_text(const NonFiniteCounts& counts, const std::string& cause,
                             const std::string& source);
/// Returns an empty string if there are no sites.
std::string logged_summary(const std::vector<LoggedSite>& sites);

}  // namespace opx
