// sweep.py runs opx through these C functions. Descriptions and tables are passed as JSON.

#include <chrono>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include <opx/config.hpp>
#include <opx/creation.hpp>
#include <opx/execute.hpp>

namespace {

using nlohmann::json;

struct Case {
  std::string op;
  std::vector<opx::Array> operands;
  opx::Attributes attributes;
};

Case& current = *new Case;
std::string& answer = *new std::string;

opx::Array wrapped(const json& array) {
  std::uint8_t dtype = 0;
  while (opx::to_string(opx::DType{dtype}) != array.at("dtype").get<std::string>()) ++dtype;
  return opx::wrap(reinterpret_cast<void*>(array.at("address").get<std::uintptr_t>()), opx::DType{dtype},
                   array.at("shape").get<std::vector<std::int64_t>>(),
                   array.at("strides").get<std::vector<std::int64_t>>());
}

opx::Attribute attribute(const json& value) {
  if (value.is_object()) return wrapped(value);
  if (value.is_string()) return value.get<std::string>();
  return value.get<std::int64_t>();
}

}  // namespace

extern "C" {

/// Returns a map from each op's name to its dtypes.
const char* opx_sweep_ops() {
  json table;
  for (const opx::OpInfo& op : opx::ops()) {
    for (const opx::DType dtype : op.dtypes) table[op.name].push_back(opx::to_string(dtype));
  }
  return (answer = table.dump()).c_str();
}

/// Runs a case once, and leaves its first result in the case's `result`. Returns null, or an error.
const char* opx_sweep_load(const char* description) try {
  opx::set_threads(1);
  const json given = json::parse(description);
  current = {given.at("op"), {}, {}};
  for (const json& operand : given.at("operands")) current.operands.push_back(wrapped(operand));
  for (const auto& [name, value] : given.at("options").items()) current.attributes[name] = attribute(value);
  const opx::Array result = opx::execute(current.op, current.operands, current.attributes).at(0);
  if (given.contains("result")) wrapped(given.at("result")).assign(result);
  return nullptr;
} catch (const std::exception& error) {
  return (answer = error.what()).c_str();
}

/// Calls the loaded case `calls` times, and returns the nanoseconds that this took.
std::int64_t opx_sweep_time(std::int64_t calls) {
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < calls; ++i) opx::execute(current.op, current.operands, current.attributes);
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}
}
