#pragma once

/// @file
/// `fuse`, which runs a chain of elementwise ops and reductions in as few passes over memory as it can. A
/// step is one op of the chain. docs/guides/fuse.md has examples.
///
/// The number of passes depends on what the function contains:
///
/// - Elementwise steps, with at most a final reduction, take one pass. On a GPU that is one kernel, which a
///   long reduction launches again to combine its parts.
/// - Several results of one shape take one pass on the CPU, and a kernel each on a GPU.
/// - Reductions along the last axes of arrays in C order, with rows of up to 32,768 elements, take one pass
///   on the CPU: all the steps run on a few rows while those are in the cache. A GPU runs a kernel for each
///   reduction and each result.
/// - Any other reduction takes one more pass, and a temporary array for its result.
/// - A step whose result is broadcast, such as `exp(gains)` beside a matrix, takes one more pass over the
///   smaller shape.
///
/// In these cases the steps run unfused, one by one:
///
/// - The mode is `ranges`, or a `ModeScope` inside the function changes the mode. Such a scope is obeyed.
/// - A panic mode is on, and the function has a step that no result depends on. Only then does such a step
///   run.
/// - The function reduces complex numbers.
/// - An integer division has an array as its divisor, or an integer power has one as its exponent. That array
///   must be checked before anything is written.
/// - The arrays are sharded, and there is a reduction or more than one result.
/// - On the CPU, a pass would access memory in short runs. That is so for most transposed operands, and for
///   short inner axes, as in a sum over axis 1 of `[n, 3, 3]`.
///
/// Under a panic mode, a pass checks each step's result in registers. At a NaN or an Inf it stops, skips any
/// later passes, and runs the steps again one by one. As with unfused ops, `out` may be unwritten after an
/// inner op panics. To allow the second run, an operand that `out` overlaps is first copied. On a GPU, the
/// call waits for each kernel.
///
/// Each thread keeps the plans of the last 32 functions that it called, for four sets of layouts each.
/// Captured numbers may change without a new plan.
///
/// On the CPU, the steps hand each other tiles that stay in the cache, and runs of float arithmetic stay in
/// registers. On a GPU, each pass is compiled into a kernel at its first call.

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

/// A fused function of one result, which `fuse` returns. A function of two arrays is a `Fused<Array, Array>`.
/// Copies share the function, and any thread may call one.
template <class... Arrays>
class Fused {
 public:
  /// `fuse` calls this. Use it instead.
  template <class Function>
  requires std::is_invocable_r_v<Array, Function&, const Arrays&...>
  explicit Fused(Function function, std::in_place_t /*unlike_a_copy*/)
      : function_(std::move(function), std::index_sequence_for<Arrays...>()) {}

  /// Runs the function and returns its result. `out` may overlap the arguments in any way.
  Array operator()(const Arrays&... arguments, const ElementwiseOptions& options = {},
                   Site site = Site::here()) const {
    Array result;
    function_.run(std::array<Array, sizeof...(Arrays)>{arguments...}, {&options.out, 1}, {&result, 1}, site);
    return result;
  }

 private:
  detail::FusedFunction function_;
};

/// The options of a call of a `FusedMany`.
template <std::size_t count>
struct FusedOptions {
  /// An array to write each result into, as in `{.out = {a, b}}`. An entry of `{}` asks for a new array. The
  /// entries may overlap the arguments in any way.
  detail::FusedOuts<std::make_index_sequence<count>> out{};
};

/// A fused function of `count` results, which `fuse` returns. A function of one array with two results is a
/// `FusedMany<2, Array>`. Copies share the function, and any thread may call one.
template <std::size_t count, class... Arrays>
class FusedMany {
  static_assert(count > 0, "A fused function gives at least one array.");

 public:
  /// `fuse` calls this. Use it instead.
  template <class Function>
  explicit FusedMany(Function function, std::in_place_t /*unlike_a_copy*/)
      : function_(std::move(function), std::index_sequence_for<Arrays...>()) {
    static_assert(std::tuple_size_v<std::decay_t<std::invoke_result_t<Function&, const Arrays&...>>> ==
                  count);
  }

  /// Runs the function and returns its results.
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

/// Returns a callable that computes what `function` does, with its ops fused. The results have the bits,
/// shape and order that the unfused ops would give on that device, except for the sign of a NaN.
///
/// `function` takes 1 to 12 arrays. It returns an array, or several in a `std::array`, `std::tuple` or
/// `std::pair`. Each call of the callable calls `function` once, on placeholders that have a dtype but no
/// shape and no values. Threads may do so at the same time. The function may use up to 1024 ops and operands.
///
/// - It may use elementwise ops and operators, comparisons, `where`, `astype` and other fused functions.
/// - It may use the reductions of one operand, from `sum` to `argmax` and `count`, anywhere and with their
///   options. `logsumexp` and the distances are not among them.
/// - It may use captured arrays and numbers, call `item` on a captured array, and branch or loop on those.
///   They have their present values at each call.
/// - Any other op, such as `match` or `zeros`, is a `ConfigError` that names the line. So are `.out` and
///   `+=`. In place of `match`, use a comparison such as `greater`.
/// - Taking a view, the shape or an element of a placeholder is a `ScopeError`.
template <class Function>
[[nodiscard]] auto fuse(Function function) {
  return detail::fuse_with<Array>(std::move(function));
}

}  // namespace opx
