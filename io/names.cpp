// This file looks arrays up by name.

#include "io/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "io/file_call.hpp"
#include "opx/io.hpp"

namespace opx {
namespace {

/// Returns Levenshtein's distance between the names' last bytes, of which it takes few enough to be quick.
std::size_t name_edit_distance(std::string_view x, std::string_view y) {
  constexpr std::size_t longest = 128;
  x.remove_prefix(x.size() - std::min(x.size(), longest));
  y.remove_prefix(y.size() - std::min(y.size(), longest));
  std::vector<std::size_t> distances(y.size() + 1);
  std::iota(distances.begin(), distances.end(), 0);
  for (const char letter : x) {
    std::size_t diagonal = distances[0]++;
    for (std::size_t j = 1; j <= y.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == y[j - 1] ? 0 : 1);
      diagonal = distances[j];
      distances[j] = std::min({replaced, distances[j] + 1, distances[j - 1] + 1});
    }
  }
  return distances.back();
}

}  // namespace

std::string io::missing_name_problem(std::string_view wanted, const std::vector<std::string>& names) {
  constexpr std::size_t most_listed = 10;
  constexpr std::size_t nearest_listed = 4;
  const std::string problem = fmt::format("it has no array named {}", quoted_name(wanted));
  if (names.empty()) return problem + ", nor any other. Check that it is the right file.";
  if (names.size() <= most_listed) return fmt::format("{}. Ask for one of: {}.", problem, excerpts(names));

  std::vector<std::tuple<bool, std::size_t, std::size_t>> ranked;
  ranked.reserve(names.size());
  for (const std::string& name : names) {
    // Checkpoints of one model often differ only in a prefix, such as "transformer.".
    const bool is_part = name.find(wanted) != std::string::npos || wanted.ends_with(name);
    ranked.emplace_back(!is_part, name_edit_distance(wanted, name), ranked.size());
  }
  std::sort(ranked.begin(), ranked.end());
  std::vector<std::string> nearest(nearest_listed);
  for (std::size_t i = 0; i < nearest_listed; ++i) nearest[i] = names[std::get<2>(ranked[i])];
  return fmt::format("{}. The nearest of its {} names are: {}.", problem, names.size(), excerpts(nearest));
}

Array NamedArrays::at(std::string_view name, Site site) const {
  const auto is_wanted = [&](const NamedArray& each) { return each.name == name; };
  const auto found = std::find_if(begin(), end(), is_wanted);
  if (found != end() && std::none_of(found + 1, end(), is_wanted)) return found->array;

  const io::FileCall call{fmt::format("NamedArrays::at({})", io::quoted_name(name)), site};
  if (found != end()) call.refuse("several of its arrays have that name. Pick one by its index.");
  std::vector<std::string> names;
  names.reserve(size());
  for (const NamedArray& each : *this) names.push_back(each.name);
  call.refuse(io::missing_name_problem(name, names));
}

bool NamedArrays::contains(std::string_view name) const {
  return std::any_of(begin(), end(), [&](const NamedArray& each) { return each.name == name; });
}

}  // namespace opx
