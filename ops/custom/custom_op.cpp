// This file registers the program's own ops and reads their options.

#include "ops/custom/custom_op.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "array/elements/constant.hpp"
#include "executioner/custom_op_name.hpp"
#include "executioner/options/by_name.hpp"
#include "support/process/float_mode.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

using detail::CustomCallState;
using detail::CustomOpRow;

struct Registration {
  std::shared_ptr<const CustomOpRow> row;
  std::shared_ptr<const CustomOpCode> code;
};

struct CustomOpRows {
  std::mutex mutex;
  /// Queued ops and the profiler point at these, so they are never freed. An op that is registered again
  /// reuses them, so the profiler, which keys on a name's address, needs no new rows.
  std::set<std::string> texts;
  std::map<
      std::tuple<const char*, std::array<const char*, input_slots>, std::vector<DType>, const char*, bool>,
      Op>
      ops;
  /// The key is the address of the name in `texts`.
  std::map<const char*, Registration> registered;
};

/// The op table's lock is taken under this one. A fork locks in that order too, as lower layers link first.
const LockedAcrossFork<CustomOpRows> custom_rows_fork_lock;

template <class T>
void read_as(NamedCall& call, std::string_view name) {
  std::optional<T> value;
  call.read(name, value);
}

using OptionCheck = void (*)(NamedCall& call, std::string_view name);

/// Returns a check that a value has the kind of the option's default, or null if no option may have it.
OptionCheck check_like(const Attribute& usual) {
  if (usual.get_if<bool>() != nullptr) return read_as<bool>;
  if (usual.get_if<Scalar>() != nullptr) return read_as<Scalar>;
  if (usual.get_if<std::string>() != nullptr) return read_as<std::string>;
  if (usual.get_if<Dims>() != nullptr) return read_as<Dims>;
  if (usual.get_if<DType>() != nullptr) return read_as<DType>;
  return nullptr;
}

/// `row` is null if the op has been unregistered.
Array call_custom_op(NamedCall& call, const CustomOpRow* row) {
  if (row != nullptr) {
    for (const auto& [name, usual] : row->definition.options) check_like(usual)(call, name);
  } else {
    // Its options are forgotten, so none is refused as unknown.
    for (const auto& given : call.attributes()) call.has(given.first);
  }
  Array out;
  call.read("out", out);
  call.check_all_read();
  const std::shared_ptr<const CustomOpCode> code =
      row != nullptr && row->op == &call.op ? row->code.lock() : nullptr;
  if (!code) call.refuse_call("the op has been unregistered. Register it again, and use the new handle.");
  CustomCallState state{*row, call.call(), call.operands(), call.attributes()};
  return run_custom_op(state, *code, out);
}

std::shared_ptr<const CustomOpRow> registered_row(const Op& op) {
  auto& rows = process_wide<CustomOpRows>();
  const std::lock_guard lock(rows.mutex);
  const auto found = rows.registered.find(op.name);
  return found != rows.registered.end() ? found->second.row : nullptr;
}

constexpr ByName custom_by_name{
    .run = [](NamedCall& call) { return results_of(call_custom_op(call, registered_row(call.op).get())); },
    .attributes =
        [](const Op& op) {
          std::vector<std::string> names;
          if (const std::shared_ptr<const CustomOpRow> row = registered_row(op)) {
            for (const auto& option : row->definition.options) names.push_back(option.first);
          }
          names.emplace_back("out");
          return names;
        },
    .takes_out = true};

/// Each read makes its own `NamedCall`, since the kernel's threads may read at the same time.
template <class T>
void read_option(const CustomCallState& state, const std::string& name, std::optional<T>& value) {
  const Attributes& defaults = state.row.definition.options;
  if (!defaults.contains(name)) {
    state.call.refuse<ConfigError>(
        "its code asks for the option \"{}\", which its definition lacks. Add it there.", name);
  }
  NamedCall(*state.row.op, state.given, state.options, state.call.site).read(name, value);
  if (!value) NamedCall(*state.row.op, state.given, defaults, state.call.site).read(name, value);
}

std::optional<std::string> definition_problem(const HostOpDefinition& definition) {
  if (!is_name(definition.name)) return "that is no name for an op. Use letters, digits, _ and .";
  if (!is_custom_op_name(definition.name)) {
    return R"(names with no prefix, and the prefixes "linalg.", "host." and "opx.", are kept for opx. )"
           R"(Use a prefix of your own and a dot, as in "app.lerp".)";
  }
  if (definition.operands.empty() || definition.operands.size() > input_slots)
    return fmt::format("it has {} operands. Give it from 1 to {}.", definition.operands.size(), input_slots);
  std::vector<std::string_view> names(definition.operands.begin(), definition.operands.end());
  for (const auto& [name, usual] : definition.options) {
    names.push_back(name);
    if (check_like(usual) == nullptr)
      return fmt::format(
          "the option \"{}\" needs a default that is a flag, a number, a string, a list or a dtype.", name);
  }
  std::set<std::string_view> taken{"out"};
  for (const std::string_view name : names) {
    if (!is_name(name) || !taken.insert(name).second) {
      return fmt::format(
          R"("{}" can't name an operand or option. Use letters, digits and _, no name twice, and not "out".)",
          name);
    }
  }
  if (definition.dtypes.empty()) return "it takes no dtype. List at least one.";
  for (const DType dtype : definition.dtypes) {
    if (!dtypes::storable.has(dtype)) return unstorable_problem(dtype);
  }
  if (!definition.kernel)
    return "it has no kernel. Give it one for the host, even if it has one for a device.";
  return std::nullopt;
}

/// The caller holds the lock.
const Op& lasting_op(CustomOpRows& rows, const HostOpDefinition& definition) {
  const auto lasting = [&](const std::string& text) { return rows.texts.insert(text).first->c_str(); };
  Op op{.name = lasting(definition.name),
        .op_class = OpClass::custom,
        .by_name = custom_by_name,
        .summary = lasting(definition.summary),
        .by_element = definition.elementwise};
  for (const DType dtype : definition.dtypes) op.dtypes = op.dtypes | DTypeSet{dtype};
  std::ranges::transform(definition.operands, op.operands.begin(), lasting);
  return rows.ops.try_emplace({op.name, op.operands, definition.dtypes, op.summary, op.by_element}, op)
      .first->second;
}

}  // namespace

HostOp register_op(HostOpDefinition definition, Site site) {
  const std::string asked = fmt::format("register_op(\"{}\")", definition.name);
  if (const auto problem = definition_problem(definition)) refuse<ConfigError>(asked, site, *problem);
  const auto code = std::make_shared<const CustomOpCode>(
      CustomOpCode{std::exchange(definition.shape_rule, nullptr), std::exchange(definition.kernel, nullptr),
                   std::exchange(definition.device_kernel, nullptr)});
  const auto row = std::make_shared<CustomOpRow>(CustomOpRow{nullptr, std::move(definition), code});
  auto& rows = process_wide<CustomOpRows>();
  const std::lock_guard lock(rows.mutex);
  row->op = &lasting_op(rows, row->definition);
  if (!add_custom_op(*row->op))
    refuse<ConfigError>(asked, site, "an op has that name already. Choose another, or unregister that one.");
  rows.registered.emplace(row->op->name, Registration{row, code});
  return HostOp(row);
}

void HostOp::unregister() const {
  auto& rows = process_wide<CustomOpRows>();
  std::unique_lock lock(rows.mutex);
  const auto found = rows.registered.find(row_->op->name);
  if (found == rows.registered.end() || found->second.row != row_) return;
  remove_custom_op(*row_->op);
  const auto removed = rows.registered.extract(found);
  lock.unlock();  // The destructors of the functions' captures may register ops.
}

Array HostOp::operator()(const std::vector<Array>& operands, const Attributes& options, Site site) const {
  NamedCall call(*row_->op, operands, options, site);
  return call_custom_op(call, row_.get());
}

const std::string& HostOp::name() const { return row_->definition.name; }

const Array& HostCall::operand(std::size_t place) const {
  if (place >= state_->given.size()) {
    state_->call.refuse<ConfigError>("its code asks for operand {}, but it has {}. Count them from 0.", place,
                                     state_->given.size());
  }
  return state_->operands[place];
}

const Array& HostCall::result() const { return state_->result; }

Site HostCall::site() const { return state_->call.site; }

void HostCall::refuse(std::string_view problem) const { state_->call.refuse<ShapeError>("{}", problem); }

void HostCall::read(const std::string& name, std::optional<bool>& value) const {
  read_option(*state_, name, value);
}

void HostCall::read(const std::string& name, std::optional<std::int64_t>& value) const {
  read_option(*state_, name, value);
}

void HostCall::read(const std::string& name, std::optional<double>& value) const {
  const DefaultFloatMode float_mode;
  value = state_->call.constant(option<Scalar>(name), DType::f64, name).as<double>();
}

void HostCall::read(const std::string& name, std::optional<Scalar>& value) const {
  read_option(*state_, name, value);
}

void HostCall::read(const std::string& name, std::optional<std::string>& value) const {
  read_option(*state_, name, value);
}

void HostCall::read(const std::string& name, std::optional<Dims>& value) const {
  read_option(*state_, name, value);
}

void HostCall::read(const std::string& name, std::optional<DType>& value) const {
  read_option(*state_, name, value);
}

}  // namespace opx
