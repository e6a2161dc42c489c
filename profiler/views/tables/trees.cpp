// These tables show regions and call stacks as trees.

#include <algorithm>
#include <functional>
#include <map>
#include <queue>
#include <set>

#include "profiler/views/model/caller_names.hpp"
#include "profiler/views/tables/callers.hpp"
#include "profiler/views/tables/dashboard.hpp"
#include "profiler/views/tables/units.hpp"

namespace opx::profiler::views {
namespace {

struct Node {
  std::string name;
  std::map<std::string, std::size_t> children{};
  /// The time of the rows at and under it, which orders the tree.
  double weight = 0;
  double calls = 0;
  double ns = 0;
  double op_calls = 0;
  double op_ns = 0;
  double lost_ns = 0;
  std::size_t rank = 0;
};

/// The tree is walked without recursion, since a report may be nested to any depth.
class Tree {
 public:
  /// Adds the row's counts to the end of `path`, and if `inclusive` to all of it.
  void add(const std::vector<std::string>& path, const Row& row, bool inclusive) {
    std::size_t at = 0;
    for (const std::string& name : path) {
      at = nodes_[at].children.try_emplace(name, nodes_.size()).first->second;
      if (at == nodes_.size()) nodes_.push_back({name});
      Node& node = nodes_[at];
      node.weight = inclusive ? node.weight + row.amount("ns") : std::max(node.weight, row.amount("ns"));
      if (!inclusive && &name != &path.back()) continue;
      node.calls += row.amount("calls");
      node.ns += row.amount("ns");
      node.op_calls += row.amount("op_calls");
      node.op_ns += row.amount("op_ns");
      node.lost_ns += row.amount("lost_ns");
    }
  }

  /// Writes the lines depth first, with the heaviest child first.
  void write(Table& table, bool may_pass, const std::function<std::vector<Cell>(const Node&)>& cells_of) {
    rank();
    table.is_tree = true;
    struct Visit {
      std::size_t node;
      std::size_t depth;
      bool is_only_child;
    };
    std::vector<Visit> pending{{0, 0, false}};
    while (!pending.empty()) {
      const Visit visit = pending.back();
      pending.pop_back();
      const Node& node = nodes_[visit.node];
      if (visit.node != 0) {
        const bool passing = may_pass && visit.depth > 1 && visit.is_only_child && unbranched(node, 4);
        table.lines.push_back({cells_of(node), node.rank, visit.depth - 1, passing});
      }
      const std::vector<std::size_t> children = children_of(node);
      for (auto child = children.rbegin(); child != children.rend(); ++child)
        pending.push_back({*child, visit.depth + 1, children.size() == 1});
    }
  }

 private:
  [[nodiscard]] std::vector<std::size_t> children_of(const Node& node) const {
    std::vector<std::size_t> children;
    children.reserve(node.children.size());
    for (const auto& [name, child] : node.children) children.push_back(child);
    sort_by_weight(children, [this](std::size_t child) { return nodes_[child].weight; });
    return children;
  }

  [[nodiscard]] bool unbranched(const Node& node, int levels) const {
    return levels == 0 ||
           (node.children.size() == 1 && unbranched(nodes_[node.children.begin()->second], levels - 1));
  }

  /// Each rank is one path to a leaf, so a tree that is cut keeps its heaviest paths whole.
  void rank() {
    std::priority_queue<std::pair<double, std::size_t>> branches;
    branches.emplace(0, 0);
    for (std::size_t rank = 0; !branches.empty(); ++rank) {
      std::size_t at = branches.top().second;
      branches.pop();
      while (true) {
        nodes_[at].rank = rank;
        const std::vector<std::size_t> children = children_of(nodes_[at]);
        if (children.empty()) break;
        for (std::size_t i = 1; i < children.size(); ++i)
          branches.emplace(nodes_[children[i]].weight, children[i]);
        at = children[0];
      }
    }
  }

  std::vector<Node> nodes_{Node{}};
};

Table stack_tree(const Profile& profile, const std::string& title, const std::vector<Row>& stacks,
                 std::size_t text_ranks) {
  Tree tree;
  for (const Row& stack : stacks) {
    std::vector<std::string> path = stack.texts("frames");
    path.push_back(stack.text("op"));
    tree.add(path, stack, true);
  }
  Table table{title, {{"frame", Content::text}, {"calls"}, {"time"}, share_column}, text_ranks};
  table.note = counted(static_cast<double>(stacks.size()), "distinct stack") + '.';
  tree.write(table, true, [&](const Node& node) {
    return std::vector<Cell>{
        {node.name}, count_cell(node.calls), time_cell(node.ns), share_cell(node.ns, profile.total_ns())};
  });
  return table;
}

/// Finds how many frames lie outside each region: those that all its stacks start with, but for an op's own.
class RegionDepths {
 public:
  explicit RegionDepths(const std::vector<Row>& rows) {
    for (const Row& row : rows) {
      std::vector<std::string> frames = row.texts("frames");
      if (frames.empty()) continue;
      frames.pop_back();
      std::string path;
      for (const std::string& region : regions_of(row)) {
        std::vector<std::string>& outer =
            outer_frames_.try_emplace(path += region + '\n', frames).first->second;
        outer.erase(std::ranges::mismatch(outer, frames).in1, outer.end());
      }
    }
  }

  /// Returns the row's frames, with its regions among them.
  [[nodiscard]] std::vector<std::string> path_of(const Row& row) const {
    std::vector<std::string> names;
    for (const std::string& frame : row.texts("frames")) names.push_back(FrameName(frame).label());
    if (names.empty()) return {"(others)"};
    std::string path;
    std::ptrdiff_t inserted = 0;
    for (const std::string& region : regions_of(row)) {
      const std::ptrdiff_t depth = std::ssize(outer_frames_.at(path += region + '\n'));
      names.insert(names.begin() + depth + inserted++, '[' + region + ']');
    }
    return names;
  }

 private:
  /// No program's regions nest deeper, and the work is quadratic in their number.
  static std::vector<std::string> regions_of(const Row& row) {
    constexpr std::size_t deepest = 64;
    std::vector<std::string> regions = row.texts("regions");
    regions.resize(std::min(regions.size(), deepest));
    return regions;
  }

  std::map<std::string, std::vector<std::string>> outer_frames_;
};

}  // namespace

Table call_tree(const Profile& profile) {
  // The tree follows the sites, so that it still adds up in a report from which a script has taken some.
  const SampledCallers callers(profile);
  std::vector<Row> rows;
  std::set<std::string> seen;
  for (const char* const list : {"sites", "element_access"}) {
    for (const Row& site : profile.rows(list)) {
      if (!seen.insert(site_identity(site)).second) continue;
      for (const Row& row : callers.of(site)) rows.push_back(row);
    }
  }
  const RegionDepths regions(rows);
  Tree tree;
  for (const Row& row : rows) {
    std::vector<std::string> path = regions.path_of(row);
    // With no debug information, no frame has the site's line.
    const std::vector<std::string> frames = row.texts("frames");
    const bool has_line = !frames.empty() && FrameName(frames.back()).has_line;
    path.push_back(has_line ? row.text("op") : row.text("op") + ' ' + profile.site(row).text);
    tree.add(path, row, true);
  }
  Table table{"Call tree", {{"frame", Content::text}, {"time"}, {"share", Content::share}, spare("lost")}};
  table.help =
      "Each site's time is shared among its callers by sampled stacks. A region's name is in brackets.";
  tree.write(table, true, [&](const Node& node) {
    return std::vector<Cell>{{node.name},
                             time_cell(node.ns),
                             share_cell(node.ns, profile.total_ns()),
                             blank_if_0(time_cell(node.lost_ns))};
  });
  return table;
}

Table region_tree(const Profile& profile) {
  Tree tree;
  for (const Row& region : profile.rows("regions")) tree.add(region.texts("path"), region, false);
  Table table{"Regions",
              {{"region", Content::text},
               {"calls"},
               {"time"},
               spare("op calls"),
               {"in ops"},
               spare("op share", Content::share)}};
  table.help = "The share is the part of a region's own time that its ops took.";
  tree.write(table, false, [](const Node& node) {
    // A region that was still open has no counts yet.
    return std::vector<Cell>{{node.name},
                             blank_if_0(count_cell(node.calls)),
                             blank_if_0(time_cell(node.ns)),
                             blank_if_0(count_cell(node.op_calls)),
                             blank_if_0(time_cell(node.op_ns)),
                             share_cell(node.op_ns, node.ns)};
  });
  return table;
}

std::vector<Table> stack_trees(const Profile& profile) {
  const std::vector<Row> stacks = profile.rows("stacks");
  std::map<std::string, std::vector<Row>> subsets;
  for (const Row& stack : stacks) {
    const std::vector<std::string> penalties = stack.texts("penalties");
    for (const std::string& penalty : std::set(penalties.begin(), penalties.end())) {
      // Each tree repeats the stack, and a real one has at most all five penalties.
      if (subsets.size() < 16 || subsets.contains(penalty)) subsets[penalty].push_back(stack);
    }
    if (stack.text("class") == "element") subsets["element access"].push_back(stack);
    if (stack.text("op").find("gemm") != std::string::npos) subsets["gemm"].push_back(stack);
  }
  std::vector<Table> trees{stack_tree(profile, "Call stacks", stacks, 10)};
  for (const auto& [name, subset] : subsets)
    trees.push_back(stack_tree(profile, "Stacks of " + name, subset, 3));
  return trees;
}

}  // namespace opx::profiler::views
