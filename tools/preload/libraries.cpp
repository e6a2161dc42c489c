#include "libraries.hpp"

#include <link.h>

#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "../protocol.hpp"
#include "sites.hpp"

namespace opx::preload {
namespace {

struct Library {
  std::string path;
  std::string soname;
};

struct LoadedLibraries {
  std::vector<Library> uncalled;
  std::set<std::string> needed;
};

std::string file_name(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

int note_library(dl_phdr_info* module, std::size_t /*size*/, void* data) {
  auto& loaded = *static_cast<LoadedLibraries*>(data);
  const ElfW(Dyn)* entries = nullptr;
  bool is_called = false;
  const std::string_view path = module->dlpi_name;
  // FlexiBLAS opens its back ends itself, and is called in their place.
  const bool is_blas = is_blas_library(path) && !file_name(path).starts_with("libflexiblas_");
  for (const ElfW(Phdr) & segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    const Word start = module->dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_DYNAMIC) entries = reinterpret_cast<const ElfW(Dyn)*>(start);
    if (is_blas && segment.p_type == PT_LOAD) is_called |= has_target_in(start, start + segment.p_memsz);
  }
  Word names = 0;
  for (const auto* entry = entries; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
  }
  // The loader has relocated this address, unless the table is read-only.
  if (names < module->dlpi_addr) names += module->dlpi_addr;
  Library library{std::string(path), ""};
  for (const auto* entry = entries; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    const auto* const name = reinterpret_cast<const char*>(names + entry->d_un.d_val);
    if (entry->d_tag == DT_NEEDED) loaded.needed.insert(file_name(name));
    if (entry->d_tag == DT_SONAME) library.soname = name;
  }
  if (is_blas && !is_called) loaded.uncalled.push_back(std::move(library));
  return 0;
}

}  // namespace

std::string uncalled_libraries() {
  LoadedLibraries loaded;
  dl_iterate_phdr(note_library, &loaded);
  std::string lines;
  for (const Library& library : loaded.uncalled) {
    // conda's libblas.so.3 is a link to a library with another soname.
    const bool is_linked =
        loaded.needed.contains(library.soname) || loaded.needed.contains(file_name(library.path));
    lines += (is_linked ? protocol::linked : protocol::opened) + library.path + '\n';
  }
  return lines;
}

}  // namespace opx::preload
