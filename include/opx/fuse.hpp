#pragma once

// `fuse` runs a chain of elementwise ops in one pass. docs/fuse.md has the rules.

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "opx/operands.hpp"

namespace opx {

namespace detail {

class OPX_API FusedFunction {
 public:
  using Function = std::function<Array(std::span<const Array>)>;

  explicit FusedFunction(Function function);
  [[nodiscard]] Array run(std::span<const Array> arguments, const Array& out, const Site& site) const;

 private:
  std::shared_ptr<const Function> function_;
};

}  // namespace detail

/// `fuse` returns this, as in `Fused<Array, Array>`. Copies share the function, and any thread may call one.
template <class... Arrays>
class Fused {
 public:
  template <class Function>
  requires std::is_invocable_r_v<Array, Function&, const Arrays&...>
  explicit Fused(Function function, std::in_place_t /*unlike_a_copy*/)
      : function_(spread(std::move(function), std::index_sequence_for<Arrays...>())) {}

  Array operator()(const Arrays&... arguments, const ElementwiseOptions& options = {},
                   Site site = Site::here()) const {
    return function_.run(std::array<Array, sizeof...(Arrays)>{arguments...}, options.out, site);
  }

 private:
  template <class Function, std::size_t... places>
  static detail::FusedFunction::Function spread(Function function, std::index_sequence<places...> /*all*/) {
    return [function = std::move(function)](std::span<const Array> arguments) mutable -> Array {
      return function(arguments[places]...);
    };
  }

  detail::FusedFunction function_;
};

namespace detail {

template <class... Arrays, class Function>
auto fuse_with(Function function) {
  if constexpr (std::is_invocable_v<Function&, const Arrays&...>) {
    return Fused<Arrays...>(std::move(function), std::in_place);
  } else {
    static_assert(sizeof...(Arrays) < 12, "fuse takes a function of 1 to 12 arrays, by value or const&.");
    if constexpr (sizeof...(Arrays) < 12) return fuse_with<Array, Arrays...>(std::move(function));
  }
}

}  // namespace detail

/// `function` takes arrays, and applies elementwise ops and at most one final reduction to them. Each call of
/// the result calls it once, on placeholders that have no shape and no values.
template <class Function>
[[nodiscard]] auto fuse(Function function) {
  return detail::fuse_with<Array>(std::move(function));
}

}  // namespace opx
