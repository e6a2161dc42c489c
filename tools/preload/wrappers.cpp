// This file defines the exported routines, which time and check each call around the real routine.

#include <bit>
#include <cerrno>
#include <map>
#include <type_traits>

#include "batch.hpp"
#include "check.hpp"
#include "panic.hpp"
#include "profile.hpp"
#include "settings.hpp"
#include "signatures.hpp"
#include "sites.hpp"
#include "support/common/clock.hpp"

// Each routine has four names: the standard one, that of SciPy's wheels, and those with 64-bit integers in
// NumPy 1's and NumPy 2's wheels.
#define OPX_NAMES(EACH, stem, ...)                   \
  EACH(stem, Integers::unknown, __VA_ARGS__)         \
  EACH("scipy_" stem, Integers::narrow, __VA_ARGS__) \
  EACH(stem "64_", Integers::wide, __VA_ARGS__) EACH("scipy_" stem "64_", Integers::wide, __VA_ARGS__)
#define OPX_ROUTINE(name, type, signature, Result) \
  OPX_NAMES(OPX_SYMBOL, #name "_", name, type, fortran, signature, Result)
#define OPX_C_ROUTINE(symbol, name, type, interface, signature, Result) \
  OPX_NAMES(OPX_SYMBOL, #symbol, name, type, interface, signature, Result)

namespace opx::preload {
namespace {

constexpr Routine routines[] = {
#define OPX_SYMBOL(symbol, integers, name, type, interface, signature, Result) \
  {symbol, #name, Type::type, Interface::interface, integers, signatures::signature},
#include "routines.inc"
#undef OPX_SYMBOL
};

/// Marks its thread as being in a wrapped call.
class OuterCall {
 public:
  explicit OuterCall(const Site& site) {
    set_in_call(true);
    frame = this;
    outer_site = &site;
  }
  OuterCall(const OuterCall&) = delete;
  OuterCall& operator=(const OuterCall&) = delete;
  ~OuterCall() {
    set_in_call(false);
    frame = nullptr;
  }

  /// The call that the one at `depth` of the stack is nested in. A mark that isn't above that depth was left
  /// by a `longjmp`, as from R's `xerbla`.
  static const Site* around(const void* depth) { return std::less<>()(depth, frame) ? outer_site : nullptr; }

 private:
  static inline thread_local const void* frame = nullptr;
  static inline thread_local const Site* outer_site = nullptr;
};

/// The site to count a call at, or null if it is part of one that is counted elsewhere.
const Site* counted_site(const Site& site, const void* depth) {
  if (site.opaque) return nullptr;
  const Site* const behind = site.caller == Caller::library ? site_behind(site, depth) : nullptr;
  const Site& origin = behind != nullptr ? *behind : site;
  const bool by_worker = site.caller == Caller::library && origin.caller == Caller::threads;
  if (origin.caller == Caller::opx || (by_worker && another_thread_is_in_call())) return nullptr;
  return by_worker ? &site : script_site_of(origin);
}

bool is_watched(const Settings& asked, const Routine& routine) {
  return asked.watched != 0 && std::ranges::count(asked.skip, std::string_view(routine.name)) == 0;
}

/// Runs the real routine, and says when it ended and how long it took.
template <class Result>
Result run_timed(const Site& site, const Arguments& arguments, Index& end_tick, Index& ticks) {
  const Index start = Clock::ticks();
  const auto result = invoke<Result>(site.target, arguments);
  end_tick = Clock::ticks();
  // The thread may have moved to a core whose counter is behind.
  ticks = std::max<Index>(end_tick - start, 0);
  return result;
}

template <class Result>
[[gnu::noinline, gnu::flatten]] Result observe_timed(const SeenCall& call) {
  Index end_tick = 0;
  Index ticks = 0;
  const auto result = run_timed<Result>(call.native, call.arguments, end_tick, ticks);
  record_call(call, ticks, end_tick);
  return result;
}

template <class Result>
Result observe(const Site& site, const Site& counted, const Arguments& arguments) {
  const SeenCall call{site, counted, arguments};
  return record_untimed_call(call) ? invoke<Result>(site.target, arguments) : observe_timed<Result>(call);
}

template <class Result>
[[gnu::noinline]] Result observe_and_check(const Site& site, const Site& counted,
                                           const Arguments& arguments) {
  Call call(*site.routine, arguments, site.wide);
  if (call.is_query() || !call.is_checked()) return observe<Result>(site, counted, arguments);
  PanicCheck check(call);
  const auto result = observe<Result>(site, counted, arguments);
  if constexpr (std::is_same_v<Result, Floats>) call.set_result(result);
  if (!call.has_failed()) panic_if_found(counted, call, check);
  return result;
}

/// Each group counts as one call, with the share of the time that its flops have.
[[gnu::noinline]] void observe_batch(const Site& site, const Site& counted, const Arguments& arguments) {
  const Batch batch(*site.routine, arguments, site.wide);
  const bool watched = is_watched(settings(), *site.routine);
  std::map<Index, PanicCheck> marked;
  if (watched) {
    batch.for_each_item([&](const Arguments& product, Index item) {
      const Call call(*site.routine, product, site.wide);
      if (!call.is_checked()) return;
      if (PanicCheck check(call); check.has_marks()) marked.emplace(item, std::move(check));
    });
  }
  Index end_tick = 0;
  Index ticks = 0;
  run_timed<Floats>(site, arguments, end_tick, ticks);

  Index flops = 0;
  const auto weight = [](const Call& call, Index items) { return std::max<Index>(call.flops() * items, 1); };
  batch.for_each_group([&](const Arguments& first, Index items) {
    flops += weight(Call(*site.routine, first, site.wide), items);
  });
  batch.for_each_group([&](const Arguments& first, Index items) {
    const Call call(*site.routine, first, site.wide);
    __extension__ const auto share =
        static_cast<__int128>(ticks) * weight(call, items) / std::max<Index>(flops, 1);
    record_call({site, counted, first, items}, static_cast<Index>(share), end_tick);
  });
  if (!watched) return;
  batch.for_each_item([&](const Arguments& product, Index item) {
    const Call call(*site.routine, product, site.wide);
    PanicCheck unmarked;
    const auto check = marked.find(item);
    if (call.is_checked())
      panic_if_found(counted, call, check == marked.end() ? unmarked : check->second, item);
  });
}

/// All that a repeated call runs is inlined here, so the slow paths are marked `noinline`.
template <class Result>
[[gnu::noinline, gnu::flatten]] Result intercept(const Routine& routine, const void* address,
                                                 const Arguments& arguments) {
  const void* const depth = __builtin_frame_address(0);
  const Site* const outer = OuterCall::around(depth);
  const Site& site = site_of(routine, address, outer);
  // A `longjmp` may also have left a mark that is above this call, so the stack decides where there is doubt.
  const bool is_nested = outer != nullptr && (site.caller == Caller::library ||
                                              site.caller == Caller::preload || is_under_wrapper(site));
  const Settings& asked = settings();
  if (is_nested || is_probing() || asked.disabled) return invoke<Result>(site.target, arguments);
  const OuterCall mark(site);
  const Site* const counted = counted_site(site, depth);
  if (counted == nullptr) return invoke<Result>(site.target, arguments);
  if (routine.interface == Interface::cblas_batch) {
    observe_batch(site, *counted, arguments);
    return {};
  }
  return is_watched(asked, routine) ? observe_and_check<Result>(site, *counted, arguments)
                                    : observe<Result>(site, *counted, arguments);
}

}  // namespace

// See Note [One prototype]. `row` holds the bits of the routine's place in the table.
#define OPX_ENTRY(entry, Result)                                                                            \
  extern "C" [[gnu::used]] Result entry(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h,     \
                                        Word i, Word j, Word k, Word l, Word m, Word n, Word o, Word p,     \
                                        Word q, Word r, Word s, Word t, Word u, Word v, Word w, Word x,     \
                                        Word y, Word z, double first, double second, float row) {           \
    return intercept<Result>(                                                                               \
        routines[std::bit_cast<std::uint32_t>(row)], __builtin_return_address(0),                           \
        {{a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z}, {first, second}}); \
  }
OPX_ENTRY(opx_enter_floats, Floats)
OPX_ENTRY(opx_enter_word, Word)

}  // namespace opx::preload

// A symbol only loads its row and jumps on. As C++ functions, the two thousand would each copy the arguments.
#ifdef __aarch64__
#define OPX_LOAD_AND_JUMP "hint 34\n mov w9, #.Lopx_row\n fmov s2, w9\n b "
#else
#define OPX_LOAD_AND_JUMP "endbr64\n mov $.Lopx_row, %r11d\n movd %r11d, %xmm2\n jmp "
#endif
#define OPX_ENTRY_Floats "opx_enter_floats"  // NOLINT(readability-identifier-naming)
#define OPX_ENTRY_Word "opx_enter_word"      // NOLINT(readability-identifier-naming)
#define OPX_SYMBOL(symbol, integers, name, type, interface, signature, Result)                         \
  ".globl " symbol "\n.type " symbol ", %function\n" symbol ":\n" OPX_LOAD_AND_JUMP OPX_ENTRY_##Result \
      "\n.size " symbol ", . - " symbol "\n.set .Lopx_row, .Lopx_row + 1\n"
#pragma GCC diagnostic ignored "-Woverlength-strings"
asm(".pushsection .text\n.balign 4\n.set .Lopx_row, 0\n"
#include "routines.inc"
    ".popsection");
