#include "support/process/debug_info.hpp"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <new>
#include <string_view>

namespace opx {
namespace {

// Only the debug information inside each module is read, since the standard search may go to the network.
constexpr Dwfl_Callbacks dwfl_callbacks{dwfl_linux_proc_find_elf, [](auto...) { return -1; }, nullptr,
                                        nullptr};

/// This replaces libdw's out-of-memory handler, which exits.
__attribute__((noreturn)) void throw_for_libdw() { throw std::bad_alloc(); }

/// Where libdw doesn't call that handler, it asserts that it got its memory. So it is used only while there
/// is plenty.
void require_spare_memory() {
  constexpr std::size_t plenty = std::size_t{64} << 20U;
  void* volatile block = std::malloc(plenty);
  if (block == nullptr) throw std::bad_alloc();
  std::free(block);
}

/// Returns null if the module has no debug information.
Dwarf* dwarf_of(Dwfl_Module* module) {
  Dwarf_Addr bias = 0;
  Dwarf* const dwarf = dwfl_module_getdwarf(module, &bias);
  if (dwarf != nullptr) dwarf_new_oom_handler(dwarf, throw_for_libdw);
  require_spare_memory();
  return dwarf;
}

int add_compile_folders(Dwfl_Module* module, void** /*data*/, const char* file, Dwarf_Addr /*start*/,
                        void* folders) {
  const bool is_opx = std::string_view(file).find("/libopx") != std::string_view::npos;
  Dwarf* const dwarf = is_opx ? nullptr : dwarf_of(module);
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf != nullptr && dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    Dwarf_Attribute attribute;
    if (const char* const folder = dwarf_formstring(dwarf_attr(&die, DW_AT_comp_dir, &attribute)))
      static_cast<std::set<std::string>*>(folders)->emplace(folder);
  }
  return DWARF_CB_OK;
}

}  // namespace

DebugInfo::DebugInfo() : session_(dwfl_begin(&dwfl_callbacks), dwfl_end) {
  if (!session_) throw std::bad_alloc();
  // The thread's id is used, since the process's shows no modules once `main` has called `pthread_exit`.
  const int error = dwfl_linux_proc_report(session_.get(), gettid());
  dwfl_report_end(session_.get(), nullptr, nullptr);
  if (error == ENOMEM) throw std::bad_alloc();
}

Dwfl_Module* DebugInfo::module_at(const void* address) const {
  Dwfl_Module* const module = dwfl_addrmodule(session_.get(), reinterpret_cast<Dwarf_Addr>(address));
  if (module != nullptr) dwarf_of(module);
  return module;
}

std::set<std::string> DebugInfo::compile_folders() const {
  std::set<std::string> folders;
  dwfl_getmodules(session_.get(), add_compile_folders, &folders, 0);
  return folders;
}

}  // namespace opx
