#include "profiler/views/model/caller_names.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "profiler/views/tables/units.hpp"

namespace opx::profiler::views {
namespace {

/// Drops the scopes and the template arguments. The only operator that is at all common is a lambda's.
std::string bare_function(const std::string& qualified) {
  std::string name = qualified.substr(0, qualified.find_first_of("<("));
  if (const std::size_t scope = name.rfind("::"); scope != std::string::npos) name.erase(0, scope + 2);
  // g++ gives the copies that it makes of a function names such as "step.isra.0".
  name.erase(std::min(name.find('.'), name.size()));
  return name == "operator" ? "lambda" : name;
}

}  // namespace

FrameName::FrameName(const std::string& frame) {
  const std::size_t open = frame.ends_with(')') ? frame.find(" (") : std::string::npos;
  function = open == std::string::npos ? frame : bare_function(frame.substr(0, open));
  if (open == std::string::npos) return;
  place = frame.substr(open + 2, frame.size() - open - 3);
  const std::size_t before_digits = place.find_last_not_of("0123456789");
  has_line = before_digits != std::string::npos && place[before_digits] == ':';
}

std::string FrameName::brief() const {
  if (has_line) return place;
  // A stripped program has only its file's name.
  if (function == "?") return place;
  return function + place.substr(std::min(place.rfind('+'), place.size()));
}

std::string FrameName::full() const {
  if (has_line) return joined({place, function}, " in ");
  if (function == "?") return place;
  return place.empty() ? function : function + " (" + place + ')';
}

std::string FrameName::label() const { return has_line ? joined({function, place}, " ") : brief(); }

std::string site_identity(const Row& row) {
  return row.text("file") + '\n' + count_text(row.amount("line")) + '\n' + row.text("op");
}

std::vector<FrameName> callers_of(const Row& row) {
  const std::vector<std::string> texts = row.texts("frames");
  std::vector<FrameName> frames(texts.rbegin(), texts.rend());
  const std::string path = row.text("file");
  const std::string site = path.substr(path.rfind('/') + 1) + ':' + count_text(row.amount("line"));
  // The site's frame isn't the innermost if a wrapper passed its own caller's site on. It has another line if
  // the call takes several, and is missing after a tail call, or if it was inlined with no debug information.
  auto own = std::ranges::find(frames, site, &FrameName::place);
  if (own == frames.end() && !frames.empty() && frames[0].function == bare_function(row.text("function")))
    own = frames.begin();
  if (own != frames.end()) frames.erase(frames.begin(), own + 1);
  return frames;
}

std::string caller_text(const Row& row) {
  constexpr std::size_t most_callers = 3;
  std::vector<std::string> names;
  for (const FrameName& frame : callers_of(row)) {
    if (names.size() == most_callers) break;
    names.push_back(frame.full());
  }
  return joined(names, " < ");
}

std::string region_text(const Row& row) { return joined(row.texts("regions"), " > "); }

std::vector<std::string> names_of_callers(const std::vector<Row>& rows) {
  constexpr std::size_t deepest_named = 64;
  std::vector<std::vector<FrameName>> stacks;
  std::set<std::string> regions;
  std::size_t depth_count = 0;
  for (const Row& row : rows) {
    depth_count = std::max(depth_count, stacks.emplace_back(callers_of(row)).size());
    regions.insert(region_text(row));
  }
  std::vector<std::string> names(rows.size());
  for (std::size_t depth = 0; depth < std::min(depth_count, deepest_named); ++depth) {
    const auto frame_of = [&](std::size_t i) {
      return depth < stacks[i].size() ? stacks[i][depth].brief() : "";
    };
    // A frame joins a name only if it differs among the rows that have that name so far.
    std::map<std::string, std::set<std::string>> frames_by_name;
    for (std::size_t i = 0; i < rows.size(); ++i) frames_by_name[names[i]].insert(frame_of(i));
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (frames_by_name[names[i]].size() > 1) names[i] = joined({names[i], frame_of(i)}, " < ");
    }
  }
  for (std::size_t i = 0; i < rows.size() && regions.size() > 1; ++i) {
    if (const std::string region = region_text(rows[i]); !region.empty())
      names[i] = joined({names[i], '[' + region + ']'}, " ");
  }
  return names;
}

}  // namespace opx::profiler::views
