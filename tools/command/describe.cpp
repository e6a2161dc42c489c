#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "commands.hpp"
#include "opx/config.hpp"
#include "opx/execute.hpp"
#include "support/ascii.hpp"
#include "terminal.hpp"
#include "variables.hpp"

namespace opx::command {

int print_info() {
  // `opx info` shows the settings that a program would get. Only this variable would make it write a file.
  unsetenv("OPX_REPORT_EVERY");
  const std::string text = printable(info());
  fmt::print("{}{}", text, text.ends_with('\n') ? "" : "\n");
  return fine;
}

int print_ops(const std::string& filter) {
  ignore_variables();
  std::vector<OpInfo> rows = ops();
  std::erase_if(rows, [&](const OpInfo& op) {
    const std::string text = fmt::format("{}\n{}\n{}\n{}", op.name, op.op_class, op.nd4j_name, op.summary);
    return lower_case(text).find(lower_case(filter)) == std::string::npos;
  });
  if (rows.empty()) throw std::invalid_argument(fmt::format("no op matches \"{}\". Try: opx ops", filter));
  const auto call = [](const OpInfo& op) {
    return fmt::format("{}({})", op.name, fmt::join(op.operands, ", "));
  };
  std::size_t call_width = 0;
  std::size_t class_width = 0;
  for (const OpInfo& op : rows) {
    call_width = std::max(call_width, call(op).size());
    class_width = std::max(class_width, op.op_class.size());
  }
  for (const OpInfo& op : rows)
    fmt::print("{:{}}  {:{}}  {}\n", call(op), call_width, op.op_class, class_width, op.summary);
  return fine;
}

}  // namespace opx::command
