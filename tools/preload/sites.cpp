#include "sites.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <atomic>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>
#include <string_view>
#include <utility>
#include <vector>

#include "call.hpp"
#include "per_thread.hpp"
#include "program_state.hpp"
#include "recent_pairs.hpp"

namespace opx::preload {
namespace {

thread_local bool probing = false;

/// Returns null for an address in no module.
const link_map* module_at(const void* address, Dl_info* info = nullptr) {
  Dl_info unused;
  void* module = nullptr;
  const bool found = dladdr1(address, info != nullptr ? info : &unused, &module, RTLD_DL_LINKMAP) != 0;
  return found ? static_cast<const link_map*>(module) : nullptr;
}

/// Looks in a library and in those that it needs, however they were loaded. The program itself has no name.
void* symbol_in(const char* library, const char* symbol) {
  void* const handle = *library == 0 ? nullptr : dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return nullptr;
  void* const found = dlsym(handle, symbol);
  dlclose(handle);
  return found != nullptr && module_at(found)->l_ld != _DYNAMIC ? found : nullptr;
}

void* symbol_near(const void* address, const char* symbol) {
  const link_map* const module = module_at(address);
  return module == nullptr ? nullptr : symbol_in(module->l_name, symbol);
}

/// Asks `idamax` about a length that is 2 in 32 bits and negative in 64. Either is safe.
bool has_wide_integers(const void* target) {
  const Word length = Word{1} << 63U | 2U;
  const Word step = 1;
  const std::array values{0.0, 1.0};
  const auto word = [](const void* address) { return reinterpret_cast<Word>(address); };
  const bool was_probing = std::exchange(probing, true);
  Word answer = 1;
  if (void* const fortran = symbol_near(target, "idamax_")) {
    answer = invoke<Word>(fortran, {{word(&length), word(&values), word(&step)}, {}});
  } else if (void* const cblas = symbol_near(target, "cblas_idamax")) {
    answer = invoke<Word>(cblas, {{length, word(&values), step}, {}});
  }
  probing = was_probing;
  return static_cast<std::uint32_t>(answer) == 0;
}

[[noreturn]] void give_up(const Routine& routine, std::string_view problem) {
  print(std::string("opx run: ") + routine.symbol + " was called, but " + std::string(problem) + '\n');
  _exit(127);  // The loader exits with this status too.
}

/// After a tail call the address is that of the caller's caller, which may know no BLAS.
void* symbol_anywhere(const Routine& routine) {
  std::vector<std::string> libraries;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* names) {
        static_cast<std::vector<std::string>*>(names)->emplace_back(module->dlpi_name);
        return 0;
      },
      &libraries);
  void* first = nullptr;
  for (const std::string& library : libraries) {
    void* const found = symbol_in(library.c_str(), routine.symbol);
    if (first == nullptr) first = found;
    if (found != nullptr && found != first && routine.integers == Integers::unknown &&
        has_wide_integers(found) != has_wide_integers(first))
      give_up(routine, "it could be that of a library with 32-bit integers or of one with 64-bit ones.");
  }
  if (first == nullptr) give_up(routine, "no library that is loaded defines it.");
  return first;
}

/// Searches in the loader's own order: the global scope, then the caller's.
void* find_target(const Routine& routine, const void* address, const Site* outer) {
  void* target = dlsym(RTLD_NEXT, routine.symbol);
  if (target == nullptr) target = symbol_near(address, routine.symbol);
  if (target == nullptr && outer != nullptr) target = symbol_near(outer->target, routine.symbol);
  if (target == nullptr) target = symbol_anywhere(routine);
  // The address is kept, so the library must stay.
  dlopen(module_at(target)->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  return target;
}

Caller kind_of(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const auto starts_with_any = [&](std::initializer_list<const char*> prefixes) {
    return std::ranges::any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); });
  };
  if (name.starts_with("libopx.so")) return Caller::opx;
  if (is_blas_library(path) || starts_with_any({"liblapack", "libRlapack", "libmkl_"}))
    return Caller::library;
  const bool starts_threads =
      starts_with_any({"libc.so", "libpthread", "libstdc++", "libgomp", "libomp", "libiomp"});
  return starts_threads ? Caller::threads : Caller::program;
}

std::string program_path() {
  std::array<char, PATH_MAX> path{};
  return readlink("/proc/self/exe", path.data(), path.size() - 1) > 0 ? path.data() : program_invocation_name;
}

std::string demangled(const char* symbol) {
  if (!std::string_view(symbol).starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr),
                                                    std::free);
  return name ? name.get() : symbol;
}

void name_caller(Site& site) {
  // The return address may belong to the next line, or the next function.
  const char* const call = static_cast<const char*>(site.address) - 1;
  Dl_info info{};
  const link_map* const module = module_at(call, &info);
  if (module == nullptr) return;
  std::array<char, 20> offset{};
  std::to_chars(offset.begin(), offset.end(), reinterpret_cast<Word>(call) - module->l_addr, 16);
  site.caller = module->l_ld == _DYNAMIC ? Caller::preload : kind_of(module->l_name);
  site.file = (*module->l_name == 0 ? program_path() : module->l_name) + "+0x" + offset.data();
  if (info.dli_sname != nullptr) site.function = demangled(info.dli_sname);
}

/// The table takes no lock, since the loader's is held while libraries start, and they may call BLAS then.
class SiteTable {
 public:
  [[nodiscard]] const Site* find(const Routine& routine, const void* address) const {
    for (std::size_t i = home(routine, address);; i = (i + 1) % slots_.size()) {
      const Site* const site = slots_[i].load(std::memory_order_acquire);
      if (site == nullptr || (site->routine == &routine && site->address == address)) return site;
    }
  }

  /// Two threads may add the same site, which does no harm.
  const Site& add(Site site) {
    if (is_full()) {
      // Once the table is full, each routine of each library has one site, keyed by its own address.
      if (const Site* const shared = find(*site.routine, site.target)) return *shared;
      site.address = site.target;
      site.caller = Caller::program;
      site.file = "(others)";
      site.line = 0;
      site.function.clear();
    }
    site.file_json = json_string(site.file);
    site.function_json = json_string(site.function);
    const Site* const kept = new Site(std::move(site));
    ++size_;
    for (std::size_t i = home(*kept->routine, kept->address);; i = (i + 1) % slots_.size()) {
      const Site* empty = nullptr;
      if (slots_[i].compare_exchange_strong(empty, kept)) return *kept;
    }
  }

  [[nodiscard]] bool has_target_in(Word begin, Word end) const {
    return std::ranges::any_of(slots_, [&](const Site* site) {
      return site != nullptr && reinterpret_cast<Word>(site->target) - begin < end - begin;
    });
  }

  [[nodiscard]] bool is_full() const { return size_ >= capacity; }

 private:
  static constexpr std::size_t capacity = 1 << 14;

  static std::size_t home(const Routine& routine, const void* address) {
    return (reinterpret_cast<Word>(address) + reinterpret_cast<Word>(&routine)) * 0x9E3779B97F4A7C15 >> 48U;
  }

  std::array<std::atomic<const Site*>, 1 << 16> slots_{};
  std::atomic<std::size_t> size_ = 0;
};

constinit SiteTable site_table;

/// This placeholder keys stack frames, so that each is looked up once for all routines.
constexpr Routine any_routine{};

const Site& frame_at(const void* address) {
  if (const Site* const known = site_table.find(any_routine, address)) return *known;
  const KeepProgramState kept;
  Site frame{.routine = &any_routine, .address = address};
  name_caller(frame);
  return site_table.add(std::move(frame));
}

/// Where the return addresses lay that a walk of the stack passed. Frames of the same functions have the same
/// sizes, so a walk from the same depth that would meet them all again needn't be made.
class ReturnAddresses {
 public:
  /// `stack_pointer` is that of the frame which `address` returns to.
  void add([[maybe_unused]] Word stack_pointer, [[maybe_unused]] const void* address) {
#ifdef __x86_64__
    const auto* const slot = reinterpret_cast<const void* const*>(stack_pointer) - 1;
    if (count_ < slots_.size() && *slot == address) {
      slots_[count_++] = {slot, address};
      return;
    }
#endif
    is_whole_ = false;
  }

  [[nodiscard]] bool are_unchanged() const {
    return is_whole_ && std::all_of(slots_.begin(), slots_.begin() + count_,
                                    [](const auto& slot) { return *slot.first == slot.second; });
  }

 private:
  std::array<std::pair<const void* const*, const void*>, 8> slots_{};
  std::size_t count_ = 0;
  bool is_whole_ = true;
};

struct Walk {
  const Site* start = nullptr;
  bool (*is_wanted)(Caller) = nullptr;
  bool started = false;
  const Site* found = nullptr;
  ReturnAddresses passed{};
};

/// Finds the first frame, from that of `site` outwards, whose kind of caller `is_wanted`.
Walk walk_stack(const Site& site, bool (*is_wanted)(Caller)) {
  Walk state{&site, is_wanted};
  const auto visit = [](_Unwind_Context* context, void* data) {
    Walk& walk = *static_cast<Walk*>(data);
    const auto* const address = reinterpret_cast<const void*>(_Unwind_GetIP(context));
    walk.started |= address == walk.start->address;
    if (!walk.started || address == nullptr) return _URC_NO_REASON;
    walk.passed.add(_Unwind_GetCFA(context), address);
    const Site& frame = frame_at(address);
    if (!walk.is_wanted(frame.caller)) return _URC_NO_REASON;
    walk.found = &frame;
    return _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(visit, &state);
  return state;
}

/// A walk takes microseconds, so each thread remembers what some of them found.
struct KnownWalk {
  const Site* start = nullptr;
  const void* depth = nullptr;
  const Site* behind = nullptr;
  ReturnAddresses passed{};
};
using RecentWalks = RecentPairs<KnownWalk, 32>;

[[gnu::noinline, gnu::cold]] KnownWalk walk_out_of_libraries(const Site& site, const void* depth) {
  const Walk walk = walk_stack(site, [](Caller caller) { return caller != Caller::library; });
  if (walk.found == nullptr) return {};
  const Site* known = site_table.find(*site.routine, walk.found->address);
  if (known == nullptr) {
    const KeepProgramState kept;
    Site behind = site;
    behind.address = walk.found->address;
    behind.function.clear();
    name_caller(behind);
    known = &site_table.add(std::move(behind));
  }
  return {&site, depth, known, walk.passed};
}

[[gnu::noinline, gnu::cold]] const Site& add_site(const Routine& routine, const void* address,
                                                  const Site* outer) {
  const KeepProgramState kept;
  Site site{.routine = &routine, .address = address, .target = find_target(routine, address, outer)};
  site.wide = routine.integers == Integers::unknown ? has_wide_integers(site.target)
                                                    : routine.integers == Integers::wide;
  site.size_arguments = size_arguments_of(routine);
  site.python = find_python();
  // Some of MKL's interfaces return a complex number through a hidden first argument.
  site.opaque = !routine.is_cblas() && is_complex(routine.type) &&
                std::string_view(routine.name + 1).starts_with("dot") &&
                symbol_near(site.target, "MKL_Get_Version_String") != nullptr;
  name_caller(site);
  dlerror();  // The program must not be told of these look-ups.
  return site_table.add(std::move(site));
}

[[gnu::noinline, gnu::cold]] const Site* add_script_site(const Site& site, const ScriptPlace& place) {
  if (site_table.is_full()) return &site;
  const KeepProgramState kept;
  Site in_script = site;
  in_script.address = reinterpret_cast<const void*>(place.key);
  in_script.file = file_of(*site.python, place);
  in_script.line = place.line;
  in_script.function = function_of(*site.python, place);
  return &site_table.add(std::move(in_script));
}

}  // namespace

const Site& site_of(const Routine& routine, const void* address, const Site* outer) {
  const Site* const known = site_table.find(routine, address);
  return known != nullptr ? *known : add_site(routine, address, outer);
}

[[gnu::noinline, gnu::flatten]] const Site* site_behind(const Site& site, const void* depth) {
  RecentWalks* const recent = PerThread<RecentWalks>::get();
  if (recent == nullptr) return nullptr;
  const Word hash = hash_of_pair(&site, reinterpret_cast<Word>(depth));
  const KnownWalk* const known = recent->find(hash, [&](const KnownWalk& walk) {
    return walk.start == &site && walk.depth == depth && walk.passed.are_unchanged();
  });
  return (known != nullptr ? *known : recent->add(hash, walk_out_of_libraries(site, depth))).behind;
}

const Site* script_site_of(const Site& site) {
  const ScriptPlace place = site.python != nullptr ? script_place(*site.python) : ScriptPlace();
  if (place.key == 0) return &site;
  const Site* const known = site_table.find(*site.routine, reinterpret_cast<const void*>(place.key));
  return known != nullptr ? known : add_script_site(site, place);
}

bool is_blas_library(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  constexpr std::array prefixes{"libblas",      "libcblas", "libopenblas", "libscipy_openblas",
                                "libflexiblas", "libblis",  "libRblas",    "libmkl_rt"};
  return std::ranges::any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

bool has_target_in(Word begin, Word end) { return site_table.has_target_in(begin, end); }

[[gnu::noinline, gnu::cold]] bool is_under_wrapper(const Site& site) {
  // A shared site has lost its address.
  return site.address == site.target ||
         walk_stack(site, [](Caller caller) { return caller == Caller::preload; }).found != nullptr;
}

std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

bool is_probing() { return probing; }

}  // namespace opx::preload
