#include "profiler/views/model/profile.hpp"

#include <algorithm>
#include <set>

#include "profiler/views/tables/units.hpp"

namespace opx::profiler::views {
namespace {

std::size_t common_start(const std::string& left, const std::string& right) {
  return std::mismatch(left.begin(), left.end(), right.begin(), right.end()).first - left.begin();
}

std::string reversed(std::string_view text) { return {text.rbegin(), text.rend()}; }

}  // namespace

Profile::Profile(std::shared_ptr<const Json> document) : Row(*document), document_(std::move(document)) {
  for (const Row& op : rows("ops")) {
    calls_ += op.amount("calls");
    total_ns_ += op.amount("ns");
    fault_ns_ += op.amount("fault_ns");
  }
  for (const Row& access : rows("element_access")) {
    if (!access.flag("in_sites")) total_ns_ += access.amount("ns");
  }
  name_files();
}

/// Finds each path's shortest unique ending. Once reversed and sorted, the most similar paths are neighbours.
void Profile::name_files() {
  std::set<std::string> backwards;
  for (const char* const list :
       {"sites", "panics", "element_access", "ranges", "transfers", "spreads", "shadow", "decisions"}) {
    for (const Row& row : rows(list)) backwards.insert(reversed(row.text("file")));
  }
  for (auto path = backwards.begin(); path != backwards.end(); ++path) {
    std::size_t shared = path == backwards.begin() ? 0 : common_start(*path, *std::prev(path));
    if (std::next(path) != backwards.end()) shared = std::max(shared, common_start(*path, *std::next(path)));
    file_names_[reversed(*path)] = reversed(path->substr(0, path->find('/', shared)));
  }
}

Cell Profile::site(const Row& row) const {
  const std::string file = row.text("file");
  const std::string line = row.amount("line") > 0 ? ':' + count_text(row.amount("line")) : "";
  const auto name = file_names_.find(file);
  return {.text = (name == file_names_.end() ? file : name->second) + line,
          .detail = joined({file + line, row.text("function")}, " in ")};
}

}  // namespace opx::profiler::views
