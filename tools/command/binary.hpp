#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct Dwfl;
struct Dwfl_Module;

namespace opx::command {

struct SourceLine {
  std::string file;
  int line = 0;
  std::string function;
};

/// The symbols and debug information in the file of a program or library.
class Binary {
 public:
  /// An unreadable file has neither.
  explicit Binary(const std::string& path);

  [[nodiscard]] bool defines_any_of(std::initializer_list<std::string_view> symbols) const;
  [[nodiscard]] bool defines_name_with(std::string_view part) const;
  /// Returns the place of the code at an offset. Code that was inlined from a system's header stands for the
  /// place that it was called from.
  [[nodiscard]] std::optional<SourceLine> place_at(std::uint64_t offset) const;

 private:
  [[nodiscard]] bool defines(const std::function<bool(std::string_view)>& is_wanted) const;

  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  Dwfl_Module* module_ = nullptr;
};

}  // namespace opx::command
