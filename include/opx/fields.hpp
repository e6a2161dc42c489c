#pragma once

/// @file
/// The macro with which opx's structs of options list their members. A program doesn't need it.

#include <array>
#include <cstddef>

/// Lists the members of a struct of options, in their order. `execute`, dumps and listeners all take their
/// names from this list. The library doesn't compile if a member is left out.
#define OPX_FIELDS(...)                                    \
  static constexpr const char* field_names = #__VA_ARGS__; \
  template <class Visitor>                                 \
  auto visit_fields(Visitor visit) const {                 \
    return visit(__VA_ARGS__);                             \
  }

namespace opx::detail {

/// An enum that is an option specialises this with the words for its values, in their order.
template <class Enum>
inline constexpr auto words_of = std::array<const char*, 0>{};

template <class Enum>
concept HasWords = (!words_of<Enum>.empty());

template <HasWords Enum>
constexpr const char* word_for(Enum value) {
  const auto place = static_cast<std::size_t>(value);
  return place < words_of<Enum>.size() ? words_of<Enum>[place] : "unknown";
}

}  // namespace opx::detail
