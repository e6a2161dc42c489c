// Registering a host's op, and reading its options.

#include "ops/custom/custom_op.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <mutex>
#include <set>

#include "array/elements/constant.hpp"
#include "executioner/custom_op_name.hpp"
#include "executioner/options/named_call.hpp"
#include "support/process/float_mode.hpp"
#include "support/process/lifetime.hpp"

namespace opx {
namespace {

using detail::HostCallState;
using detail::HostRow;

struct HostRows {
  std::mutex mutex;
  std::list<HostRow> all;
  std::map<const HostRow*, std::shared_ptr<const HostCode>> registered;
};

const LockedAcrossFork<HostRows> host_rows_fork_lock;

template <class T>
void read_as(NamedCall& call, const char* name) {
  std::optional<T> value;
  call.read(name, value);
}

using OptionCheck = void (*)(NamedCall& call, const char* name);

/// Refuses a value that isn't of the same kind as the option's default. Null if no option has that kind.
OptionCheck check_like(const Attribute& usual) {
  if (usual.get_if<bool>() != nullptr) return read_as<bool>;
  if (usual.get_if<Scalar>() != nullptr) return read_as<Scalar>;
  if (usual.get_if<std::string>() != nullptr) return read_as<std::string>;
  if (usual.get_if<Dims>() != nullptr) return read_as<Dims>;
  if (usual.get_if<DType>() != nullptr) return read_as<DType>;
  return nullptr;
}

Results host_by_name(NamedCall& call) {
  const auto& row = static_cast<const HostRow&>(call.op);
  for (const auto& [name, usual] : row.definition.options) check_like(usual)(call, name.c_str());
  Array out;
  call.read("out", out);
  call.check_all_read();
  const std::shared_ptr<const HostCode> code = row.code.lock();
  if (!code) call.refuse_call("the op has been unregistered. Register it again, and use the new handle.");
  HostCallState state{call.call(), call.operands(), call.attributes()};
  return run_host_op(state, *code, out);
}

/// A call of its own for each reading, since the kernel's threads may read at once.
template <class T>
void read_option(const HostCallState& state, const std::string& name, std::optional<T>& value) {
  const Attributes& defaults = state.row().definition.options;
  if (!defaults.contains(name)) {
    state.call.refuse<ConfigError>(
        "its code asks for the option \"{}\", which its definition lacks. Add it there.", name);
  }
  NamedCall(state.row(), state.given, state.options, state.call.site).read(name.c_str(), value);
  if (!value) NamedCall(state.row(), state.given, defaults, state.call.site).read(name.c_str(), value);
}

std::optional<std::string> definition_problem(const HostOpDefinition& definition) {
  if (!is_name(definition.name)) return "that is no name for an op. Use letters, digits, _ and .";
  if (!is_host_op_name(definition.name)) {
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

void fill_in(HostRow& row) {
  const HostOpDefinition& definition = row.definition;
  row.name = definition.name.c_str();
  row.op_class = OpClass::host;
  for (const DType dtype : definition.dtypes) row.dtypes = row.dtypes | DTypeSet{dtype};
  for (std::size_t i = 0; i < definition.operands.size(); ++i)
    row.operands[i] = definition.operands[i].c_str();
  row.by_name = host_by_name;
  row.summary = definition.summary.c_str();
  row.by_element = definition.elementwise;
}

}  // namespace

HostOp register_op(HostOpDefinition definition, Site site) {
  const std::string asked = fmt::format("register_op(\"{}\")", definition.name);
  if (const auto problem = definition_problem(definition)) refuse<ConfigError>(asked, site, *problem);
  const auto code = std::make_shared<const HostCode>(
      HostCode{std::exchange(definition.shape_rule, nullptr), std::exchange(definition.kernel, nullptr),
               std::exchange(definition.device_kernel, nullptr)});
  std::list<HostRow> made(1);
  HostRow& row = made.front();
  row.definition = std::move(definition);
  row.code = code;
  fill_in(row);
  if (!add_host_op(row))
    refuse<ConfigError>(asked, site, "an op has that name already. Choose another, or unregister that one.");
  auto& rows = process_wide<HostRows>();
  const std::lock_guard lock(rows.mutex);
  rows.all.splice(rows.all.end(), made);
  rows.registered.emplace(&row, code);
  return HostOp(row);
}

void HostOp::unregister() const {
  remove_host_op(*row_);
  auto& rows = process_wide<HostRows>();
  std::unique_lock lock(rows.mutex);
  const auto removed = rows.registered.extract(row_);
  lock.unlock();  // What the functions have captured may register ops as it goes.
}

Array HostOp::operator()(const std::vector<Array>& operands, const Attributes& options, Site site) const {
  NamedCall call(*row_, operands, options, site);
  return std::move(host_by_name(call).arrays.front());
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
