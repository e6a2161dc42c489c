#include "binary.hpp"

#include <elfutils/libdwfl.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "support/process/source_places.hpp"

namespace opx::command {
namespace {

// Only the debug information inside the file is read, since the standard search may go to the network.
constexpr Dwfl_Callbacks offline_callbacks{nullptr, [](auto...) { return -1; }, dwfl_offline_section_address,
                                           nullptr};

bool is_systems(std::string_view file) {
  return file.starts_with("/usr/include/") || file.starts_with("/usr/local/include/") ||
         file.find("/include/c++/") != std::string_view::npos;
}

}  // namespace

Binary::Binary(const std::string& path) : session_(dwfl_begin(&offline_callbacks), dwfl_end) {
  std::error_code missing;
  if (!session_ || !std::filesystem::is_regular_file(path, missing)) return;
  module_ = dwfl_report_elf(session_.get(), path.c_str(), path.c_str(), -1, 0, true);
  dwfl_report_end(session_.get(), nullptr, nullptr);
}

bool Binary::defines_any_of(std::initializer_list<std::string_view> symbols) const {
  return defines([&](std::string_view name) { return std::ranges::count(symbols, name) > 0; });
}

bool Binary::defines_name_with(std::string_view part) const {
  return defines([&](std::string_view name) { return name.find(part) != std::string_view::npos; });
}

bool Binary::defines(const std::function<bool(std::string_view)>& is_wanted) const {
  const int count = dwfl_module_getsymtab(module_);
  for (int i = 0; i < count; ++i) {
    GElf_Sym symbol;
    const char* const name = dwfl_module_getsym(module_, i, &symbol, nullptr);
    if (name != nullptr && symbol.st_shndx != SHN_UNDEF && is_wanted(name)) return true;
  }
  return false;
}

std::optional<SourceLine> Binary::place_at(std::uint64_t offset) const {
  if (module_ == nullptr) return std::nullopt;
  const std::vector<SourcePlace> places = source_places(module_, offset);
  if (places.empty()) return std::nullopt;
  const SourcePlace& place = *std::find_if(places.begin(), places.end() - 1,
                                           [](const SourcePlace& inner) { return !is_systems(inner.file); });
  if (place.line < 1) return std::nullopt;
  const std::filesystem::path folder = place.folder != nullptr ? place.folder : "";
  return SourceLine{(folder / place.file).lexically_normal(), place.line,
                    place.function != nullptr ? place.function : ""};
}

}  // namespace opx::command
