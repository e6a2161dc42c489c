#include "support/process/source_places.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

namespace opx {
namespace {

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

std::vector<SourcePlace> source_places(Dwfl_Module* module, std::uint64_t address) {
  Dwarf_Addr bias = 0;
  Dwarf_Die* const unit = unit_at(module, address, bias);
  Dwarf_Line* const line = unit != nullptr ? dwarf_getsrc_die(unit, address - bias) : nullptr;
  if (line == nullptr) return {};
  Dwarf_Attribute attribute;
  SourcePlace place{.file = dwarf_linesrc(line, nullptr, nullptr),
                    .folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute))};
  dwarf_lineno(line, &place.line);
  std::vector<Dwarf_Die> scopes;
  add_scopes(unit, address - bias, scopes);
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit, &files, nullptr);
  std::vector<SourcePlace> places;
  for (Dwarf_Die& scope : scopes) {
    const int tag = dwarf_tag(&scope);
    if (place.file == nullptr || (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_subprogram)) continue;
    place.function = dwarf_diename(&scope);
    if (tag == DW_TAG_subprogram) break;
    places.push_back(place);
    place = {nullptr, dwarf_filesrc(files, number_in(&scope, DW_AT_call_file), nullptr, nullptr),
             static_cast<int>(number_in(&scope, DW_AT_call_line)), place.folder};
  }
  if (place.file != nullptr) places.push_back(place);
  return places;
}

}  // namespace opx
