// This file defines the exported routines, which time and check each call around the real routine.

#include <atomic>
#include <cerrno>
#include <optional>
#include <type_traits>

#include "check.hpp"
#include "panic.hpp"
#include "profile.hpp"
#include "settings.hpp"
#include "signatures.hpp"
#include "sites.hpp"

namespace opx::preload {
namespace {

/// How many threads are in a wrapped call.
std::atomic<int> open_calls = 0;

/// Marks its thread as being in a wrapped call.
class OuterCall {
 public:
  explicit OuterCall(const Site& site) {
    if (frame == nullptr) ++open_calls;
    frame = this;
    outer_site = &site;
  }
  OuterCall(const OuterCall&) = delete;
  OuterCall& operator=(const OuterCall&) = delete;
  ~OuterCall() {
    if (frame != nullptr) --open_calls;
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
const Site* counted_site(const Site& site) {
  if (settings().disabled || site.opaque) return nullptr;
  const Site* const behind = site.caller == Caller::library ? site_behind(site) : nullptr;
  const Site& origin = behind != nullptr ? *behind : site;
  const bool by_worker = site.caller == Caller::library && origin.caller == Caller::threads;
  if (origin.caller == Caller::opx || (by_worker && open_calls > 1)) return nullptr;
  return by_worker ? &site : &origin;
}

bool is_watched(const Call& call) {
  return settings().watched != 0 && call.is_checked() &&
         std::ranges::count(settings().skip, std::string_view(call.routine.name)) == 0;
}

template <class Result>
Result observe(const Site& site, const Site& counted, const Arguments& arguments) {
  int error = errno;
  Call call(*site.routine, arguments, site.wide);
  if (call.is_query()) return invoke<Result>(site.target, arguments);
  std::optional<PanicCheck> panic_check;
  if (is_watched(call)) panic_check.emplace(call);

  const Index start_ns = now_ns();
  errno = error;
  const auto result = invoke<Result>(site.target, arguments);
  error = errno;
  record_call(counted, call, start_ns, now_ns());

  if constexpr (std::is_same_v<Result, Floats>) call.set_result(result);
  if (panic_check && !call.has_failed()) {
    if (const auto findings = panic_check->verdict(settings().watched, settings().only_new))
      raise_panic(counted, call, *findings);
  }
  errno = error;
  return result;
}

template <class Result>
[[gnu::noinline]] Result intercept(const Routine& routine, const void* address, const Arguments& arguments) {
  const Site* const outer = OuterCall::around(__builtin_frame_address(0));
  const Site& site = site_of(routine, address, outer);
  // A `longjmp` may also have left a mark that is above this call, so the stack decides where there is doubt.
  const bool is_nested = outer != nullptr && (site.caller == Caller::library ||
                                              site.caller == Caller::preload || is_under_wrapper(site));
  if (is_nested || is_probing()) return invoke<Result>(site.target, arguments);
  const OuterCall mark(site);
  const Site* const counted = counted_site(site);
  return counted == nullptr ? invoke<Result>(site.target, arguments)
                            : observe<Result>(site, *counted, arguments);
}

}  // namespace

// See Note [One prototype].
#define OPX_WRAPPER(symbol, name, type, is_cblas, signature, Result)                                  \
  extern "C" [[gnu::visibility("default")]] Result symbol(                                            \
      Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l, \
      Word m, Word n, Word o, Word p, Word q, double x, double y) {                                   \
    static constexpr Routine routine{#symbol, #name, Type::type, is_cblas, signatures::signature};    \
    return intercept<Result>(routine, __builtin_return_address(0),                                    \
                             {{a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q}, {x, y}});          \
  }
#define OPX_ROUTINE(name, type, signature, Result) OPX_WRAPPER(name##_, name, type, false, signature, Result)
#define OPX_C_ROUTINE(symbol, name, type, signature, Result) \
  OPX_WRAPPER(symbol, name, type, true, signature, Result)
#include "routines.inc"  // NOLINT(readability-identifier-naming)

}  // namespace opx::preload
