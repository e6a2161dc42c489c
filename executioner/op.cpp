#include "executioner/op.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "opx/execute.hpp"
#include "support/ascii.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

/// opx's own ops have a separate table, which is complete once the library has loaded, and so needs no lock.
struct CustomOpTable {
  std::mutex mutex;
  OpTable ops;
};

using OwnOps = std::unordered_map<std::string_view, const Op*>;

const LockedAcrossFork<CustomOpTable> custom_table_fork_lock;

}  // namespace

OpFamily::OpFamily(std::span<const Op> rows) noexcept {
  for (const Op& op : rows) process_wide<OwnOps>().emplace(op.name, &op);
}

OpTable op_table() {
  OpTable all(process_wide<OwnOps>().begin(), process_wide<OwnOps>().end());
  auto& custom = process_wide<CustomOpTable>();
  const std::lock_guard lock(custom.mutex);
  all.insert(custom.ops.begin(), custom.ops.end());
  return all;
}

const Op* find_op(std::string_view name) {
  const auto& own = process_wide<OwnOps>();
  if (const auto found = own.find(name); found != own.end()) return found->second;
  auto& custom = process_wide<CustomOpTable>();
  const std::lock_guard lock(custom.mutex);
  const auto found = custom.ops.find(name);
  return found != custom.ops.end() ? found->second : nullptr;
}

bool add_custom_op(const Op& op) {
  auto& custom = process_wide<CustomOpTable>();
  const std::lock_guard lock(custom.mutex);
  return !process_wide<OwnOps>().contains(op.name) && custom.ops.emplace(op.name, &op).second;
}

void remove_custom_op(const Op& op) {
  auto& custom = process_wide<CustomOpTable>();
  const std::lock_guard lock(custom.mutex);
  const auto found = custom.ops.find(op.name);
  if (found != custom.ops.end() && found->second == &op) custom.ops.erase(found);
}

std::string op_name_advice(std::string_view unknown) {
  constexpr std::size_t most_named = 6;
  const std::string wanted = lower_case(unknown);
  std::vector<std::pair<std::size_t, std::string_view>> ranked;
  for (const auto& [name, op] : op_table()) {
    const bool is_nd4js = (", " + lower_case(op->nd4j) + ',').find(", " + wanted + ',') != std::string::npos;
    const bool is_similar = name.find(wanted) != std::string::npos ||
                            (wanted.starts_with(name) && wanted.size() <= name.size() + 2);
    if (is_nd4js || is_similar) ranked.emplace_back(is_nd4js ? 0 : name.size(), name);
  }
  std::sort(ranked.begin(), ranked.end());
  std::string advice;
  for (std::size_t i = 0; !wanted.empty() && i < std::min(ranked.size(), most_named); ++i)
    advice.append(i == 0 ? "Did you mean " : ", ").append(ranked[i].second);
  return advice.append(advice.empty() ? "" : "? ").append("opx::ops() lists them all.");
}

std::vector<OpInfo> ops() {
  std::vector<OpInfo> rows;
  for (const auto& [name, op] : op_table()) {
    rows.push_back({op->name,
                    name_of(op->op_class),
                    {op->operands.begin(), op->operands.begin() + op->operand_count()},
                    op->dtypes.members(),
                    op->nd4j,
                    op->summary,
                    op->by_name.attributes(*op)});
  }
  return rows;
}

}  // namespace opx
