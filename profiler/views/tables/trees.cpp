// These tables show regions and call stacks as trees.

#include <algorithm>
#include <functional>
#include <map>
#include <queue>
#include <set>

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

}  // namespace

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
