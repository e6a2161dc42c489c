#include "binary.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <filesystem>
#include <vector>

namespace opx::command {
namespace {

// Only the debug information inside the file is read, since the standard search may go to the network.
constexpr Dwfl_Callbacks offline_callbacks{nullptr, [](auto...) { return -1; }, dwfl_offline_section_address,
                                           nullptr};

bool is_systems(std::string_view file) {
  return file.starts_with("/usr/include/") || file.starts_with("/usr/local/include/") ||
         file.find("/include/c++/") != std::string_view::npos;
}

Dwarf_Word number_in(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(entry, name, &attribute), &value);
  return value;
}

/// Returns the compilation unit that holds the address, or null.
Dwarf_Die* unit_at(Dwfl_Module* module, Dwarf_Addr address, Dwarf_Addr& bias) {
  Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
  if (unit != nullptr && dwarf_haspc(unit, address - bias) > 0) return unit;
  // That search needs a table of address ranges, which clang doesn't write.
  for (unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    if (dwarf_haspc(unit, address - bias) > 0) break;
  }
  return unit;
}

/// Adds the scopes in `outer` that hold the address, innermost first. libdw's own search skips namespaces,
/// where clang puts functions.
void add_scopes(Dwarf_Die* outer, Dwarf_Addr address, std::vector<Dwarf_Die>& scopes) {
  Dwarf_Die inner;
  for (int status = dwarf_child(outer, &inner); status == 0 && scopes.empty();
       status = dwarf_siblingof(&inner, &inner)) {
    const bool holds = dwarf_haspc(&inner, address) > 0;
    if (holds || dwarf_tag(&inner) == DW_TAG_namespace) add_scopes(&inner, address, scopes);
    if (holds) scopes.push_back(inner);
  }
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

std::optional<SourcePlace> Binary::place_at(std::uint64_t offset) const {
  if (module_ == nullptr) return std::nullopt;
  Dwarf_Addr bias = 0;
  Dwarf_Die* const unit = unit_at(module_, offset, bias);
  Dwarf_Line* const line = unit != nullptr ? dwarf_getsrc_die(unit, offset - bias) : nullptr;
  if (line == nullptr) return std::nullopt;
  SourcePlace place;
  const char* file = dwarf_linesrc(line, nullptr, nullptr);
  dwarf_lineno(line, &place.line);
  std::vector<Dwarf_Die> scopes;
  add_scopes(unit, offset - bias, scopes);
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit, &files, nullptr);
  for (std::size_t i = 0; i < scopes.size() && file != nullptr; ++i) {
    const int tag = dwarf_tag(&scopes[i]);
    if (tag == DW_TAG_inlined_subroutine && is_systems(file)) {
      file = dwarf_filesrc(files, number_in(&scopes[i], DW_AT_call_file), nullptr, nullptr);
      place.line = static_cast<int>(number_in(&scopes[i], DW_AT_call_line));
    } else if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_subprogram) {
      if (const char* const name = dwarf_diename(&scopes[i])) place.function = name;
      break;
    }
  }
  if (file == nullptr || place.line < 1) return std::nullopt;
  Dwarf_Attribute attribute;
  const char* const folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
  place.file = (std::filesystem::path(folder != nullptr ? folder : "") / file).lexically_normal();
  return place;
}

}  // namespace opx::command
