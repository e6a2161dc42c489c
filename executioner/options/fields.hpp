#pragma once

// These templates visit the members of a struct of options, by the names that its `OPX_FIELDS` gives.

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>

#include "opx/fields.hpp"

namespace opx {

template <class Options>
concept HasFields = requires {
  Options::field_names;
};

template <class Options>
concept HasOut = requires(Options options) {
  options.out;
};

template <HasFields Options>
inline constexpr auto field_names = [] {
  constexpr std::string_view list = Options::field_names;
  std::array<std::string_view, std::count(list.begin(), list.end(), ',') + 1> names;
  std::size_t start = 0;
  for (std::string_view& name : names) {
    name = list.substr(start, list.find(',', start) - start);
    start += name.size() + std::string_view(", ").size();
  }
  return names;
}();

/// A structured binding compiles only with a name for each member, so an error here means that the struct's
/// `OPX_FIELDS` leaves one out.
template <std::size_t listed, class Options>
void check_every_member_is_listed(const Options& options) {
  static_assert(listed <= 7, "Add a case for so many members.");
  if constexpr (listed == 1) [[maybe_unused]]
    const auto& [a] = options;
  if constexpr (listed == 2) [[maybe_unused]]
    const auto& [a, b] = options;
  if constexpr (listed == 3) [[maybe_unused]]
    const auto& [a, b, c] = options;
  if constexpr (listed == 4) [[maybe_unused]]
    const auto& [a, b, c, d] = options;
  if constexpr (listed == 5) [[maybe_unused]]
    const auto& [a, b, c, d, e] = options;
  if constexpr (listed == 6) [[maybe_unused]]
    const auto& [a, b, c, d, e, f] = options;
  if constexpr (listed == 7) [[maybe_unused]]
    const auto& [a, b, c, d, e, f, g] = options;
}

/// Calls `visit(name, member)` for each member, which it may change unless `options` is const.
template <HasFields Options, class Visitor>
void for_each_field(Options& options, const Visitor& visit) {
  options.visit_fields([&]<class... Fields>(const Fields&... fields) {
    check_every_member_is_listed<sizeof...(Fields)>(options);
    std::size_t place = 0;
    (visit(field_names<std::remove_const_t<Options>>[place++],
           const_cast<std::conditional_t<std::is_const_v<Options>, const Fields, Fields>&>(fields)),
     ...);
  });
}

}  // namespace opx
