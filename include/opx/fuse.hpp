#pragma once

// `fuse` runs elementwise ops and reductions together, in few passes over memory. docs/fuse.md has the rules.

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include "opx/operands.hpp"

namespace opx {

namespace detail {

inline constexpr std::size_t most_fused_arguments = 12;

class OPX_API FusedFunction {
 public:
  using Function = std::function<void(std::span<const Array> arguments, std::span<Array> results)>;

  template <class Given, std::size_t... places>
  FusedFunction(Given given, std::index_sequence<places...> /*all*/)
      : FusedFunction([function = std::move(given)](std::span<const Array> arguments,
                                                    std::span<Array> results) mutable {
          if constexpr (std::is_convertible_v<decltype(function(arguments[places]...)), Array>) {
            results[0] = function(arguments[places]...);
          } else {
            std::size_t next = 0;
            std::apply([&](const auto&... each) { ((results[next++] = each), ...); },
                       function(arguments[places]...));
          }
        }) {}

  /// There is one entry of `outs` for each result, and it may be a handle to nothing.
  void run(std::span<const Array> arguments, std::span<const Array> outs, std::span<Array> results,
           const Site& site) const;

 private:
  explicit FusedFunction(Function function);

  std::shared_ptr<const Function> function_;
};

template <std::size_t place>
using ArrayAt = Array;

template <class Places>
struct FusedOuts;

/// It has constructors, since a plain `std::array` would take the `{}` in `{{}, out}` for all of its entries.
template <std::size_t... places>
struct FusedOuts<std::index_sequence<places...>> : std::array<Array, sizeof...(places)> {
  using Entries = std::array<Array, sizeof...(places)>;

  FusedOuts() = default;
  FusedOuts(Entries entries) : Entries(std::move(entries)) {}
  FusedOuts(ArrayAt<places>... entries) : Entries{std::move(entries)...} {}
};

}  // namespace detail

/// `fuse` returns this, as in `Fused<Array, Array>`. Copies share the function, and any thread may call one.
template <class... Arrays>
class Fused {
 public:
  template <class Function>
  requires std::is_invocable_r_v<Array, Function&, const Arrays&...>
  explicit Fused(Function function, std::in_place_t /*unlike_a_copy*/)
      : function_(std::move(function), std::index_sequence_for<Arrays...>()) {}

  Array operator()(const Arrays&... arguments, const ElementwiseOptions& options = {},
                   Site site = Site::here()) const {
    Array result;
    function_.run(std::array<Array, sizeof...(Arrays)>{arguments...}, {&options.out, 1}, {&result, 1}, site);
    return result;
  }

 private:
  detail::FusedFunction function_;
};

/// Each entry of `out` is for the result at that position, and is left empty to get a new array.
template <std::size_t count>
struct FusedOptions {
  detail::FusedOuts<std::make_index_sequence<count>> out{};
};

/// `fuse` returns this for a function of `count` results, as in `FusedMany<2, Array>`.
template <std::size_t count, class... Arrays>
class FusedMany {
  static_assert(count > 0, "A fused function gives at least one array.");

 public:
  template <class Function>
  explicit FusedMany(Function function, std::in_place_t /*unlike_a_copy*/)
      : function_(std::move(function), std::index_sequence_for<Arrays...>()) {
    static_assert(std::tuple_size_v<std::decay_t<std::invoke_result_t<Function&, const Arrays&...>>> ==
                  count);
  }

  std::array<Array, count> operator()(const Arrays&... arguments, const FusedOptions<count>& options = {},
                                      Site site = Site::here()) const {
    std::array<Array, count> results;
    function_.run(std::array<Array, sizeof...(Arrays)>{arguments...}, options.out, results, site);
    return results;
  }

 private:
  detail::FusedFunction function_;
};

namespace detail {

template <class... Arrays, class Function>
auto fuse_with(Function function) {
  if constexpr (std::is_invocable_r_v<Array, Function&, const Arrays&...>) {
    return Fused<Arrays...>(std::move(function), std::in_place);
  } else if constexpr (std::is_invocable_v<Function&, const Arrays&...>) {
    using Results = std::decay_t<std::invoke_result_t<Function&, const Arrays&...>>;
    static_assert(
        requires { std::tuple_size<Results>::value; },
        "A fused function gives an array, or several in a std::array, std::tuple or std::pair.");
    return FusedMany<std::tuple_size_v<Results>, Arrays...>(std::move(function), std::in_place);
  } else {
    constexpr bool may_take_more = sizeof...(Arrays) < most_fused_arguments;
    static_assert(may_take_more, "fuse takes a function of 1 to 12 arrays, by value or const&.");
    if constexpr (may_take_more) return fuse_with<Array, Arrays...>(std::move(function));
  }
}

}  // namespace detail

/// `function` takes arrays, and applies elementwise ops and reductions to them. It gives an array, or several
/// in a `std::array`, `std::tuple` or `std::pair`. Each call of the result calls it once, on placeholders
/// that have no shape and no values.
template <class Function>
[[nodiscard]] auto fuse(Function function) {
  return detail::fuse_with<Array>(std::move(function));
}

}  // namespace opx
