#include "executioner/op.hpp"

#include "executioner/named_call.hpp"
#include "support/lifetime.hpp"

namespace opx {

OpFamily::OpFamily(std::span<const Op> rows) noexcept {
  for (const Op& op : rows) process_wide<OpTable>().emplace(op.name, &op);
}

const OpTable& op_table() { return process_wide<OpTable>(); }

std::string op_names() {
  std::string names;
  for (const auto& [name, op] : op_table()) names.append(names.empty() ? "" : ", ").append(name);
  return names;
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
                    NamedCall::options_of(*op)});
  }
  return rows;
}

}  // namespace opx
