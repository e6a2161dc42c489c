// measure.py runs opx and Eigen through these C functions. Descriptions and tables are passed as JSON.

#include <chrono>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include <opx/config.hpp>
#include <opx/creation.hpp>

#include <opx/execute.hpp>

#include "eigen_calls.hpp"
#include "opx_calls.hpp"

namespace {

using nlohmann::json;
using Integers = std::vector<std::int64_t>;

struct Case {
  sweep::OpxCall in_opx = nullptr;
  sweep::Arguments arguments;
  sweep::eigen::Call in_eigen = nullptr;
  sweep::eigen::Arguments eigen_arguments;
};

Case& current = *new Case;
std::string& answer = *new std::string;

void* address_of(const json& array) {
  return reinterpret_cast<void*>(array.at("address").get<std::uintptr_t>());
}

opx::Array wrapped(const json& array) {
  std::uint8_t dtype = 0;
  while (opx::to_string(opx::DType{dtype}) != array.at("dtype").get<std::string>()) ++dtype;
  return opx::wrap(address_of(array), opx::DType{dtype}, array.at("shape").get<Integers>(),
                   array.at("strides").get<Integers>());
}

sweep::eigen::Matrices matrices(const json& array) {
  Integers shape = array.at("shape").get<Integers>();
  shape.insert(shape.begin(), 2, 1);
  return {address_of(array), shape.end()[-3], shape.end()[-2], shape.back()};
}

template <class T>
sweep::eigen::Call eigen_call(const std::string& key) {
  static const sweep::eigen::Calls calls = [] {
    sweep::eigen::Calls all = sweep::eigen::array_calls<T>();
    all.merge(sweep::eigen::matrix_calls<T>());
    return all;
  }();
  const auto found = calls.find(key);
  return found == calls.end() ? nullptr : found->second;
}

json load(const json& given) {
  current = {};
  const std::string op = given.at("op");
  const json& operands = given.at("operands");
  sweep::Arguments& arguments = current.arguments;
  sweep::eigen::Arguments& in_eigen = current.eigen_arguments;
  const auto read = [&](std::size_t i, opx::Array& array, sweep::eigen::Matrices& view) {
    if (i >= operands.size()) return;
    array = wrapped(operands[i]);
    view = matrices(operands[i]);
  };
  read(0, arguments.x, in_eigen.x);
  read(1, arguments.y, in_eigen.y);
  read(2, arguments.z, in_eigen.z);
  arguments.axis = given.at("axis");
  in_eigen.out = address_of(given.at("out"));

  const std::string key = op + ": " + given.at("layout").get<std::string>();
  if (arguments.x.dtype() == opx::DType::f32) current.in_eigen = eigen_call<float>(key);
  if (arguments.x.dtype() == opx::DType::f64) current.in_eigen = eigen_call<double>(key);
  current.in_opx = sweep::opx_calls().at(op);

  // opx's `out` has the layout that a new result would have.
  const opx::Array form = current.in_opx(arguments);
  if (form.size() > given.at("out").at("shape").at(0).get<std::int64_t>())
    throw std::length_error("the result has more elements than `out`");
  arguments.out = opx::wrap(in_eigen.out, form.dtype(), form.shape(), form.strides());
  arguments.out.assign(current.in_opx(arguments));
  return {{"dtype", opx::to_string(form.dtype())},
          {"shape", Integers(form.shape().begin(), form.shape().end())},
          {"strides", Integers(form.strides().begin(), form.strides().end())},
          {"eigen", current.in_eigen != nullptr}};
}

template <class Call, class Arguments>
std::int64_t time_calls(std::int64_t calls, Call call, const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < calls; ++i) call(arguments);
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

extern "C" {

/// Sets the threads and turns the diagnostics off. Returns `opx::info()`, and the class, the number of
/// operands and the dtypes of each call's op.
const char* opx_sweep_start(int threads) {
  opx::set_threads(threads);
  opx::set_mode(opx::Mode::disabled);
  sweep::eigen::set_threads(threads);
  json table;
  for (const opx::OpInfo& op : opx::ops()) {
    for (const auto& [name, call] : sweep::opx_calls()) {
      if (name.substr(0, name.find(',')) != op.name) continue;
      table[name] = {{"class", op.op_class}, {"operands", op.operands.size()}};
      for (const opx::DType dtype : op.dtypes) table[name]["dtypes"].push_back(opx::to_string(dtype));
    }
  }
  return (answer = json{{"info", opx::info()}, {"ops", table}}.dump()).c_str();
}

/// Leaves opx's result of a case in the memory of its `out`. Returns the result's form, or an error.
const char* opx_sweep_load(const char* description) try {
  return (answer = load(json::parse(description)).dump()).c_str();
} catch (const std::exception& error) {
  return (answer = json{{"error", error.what()}}.dump()).c_str();
}

// These two call the loaded case `calls` times, and return the nanoseconds that this took.

std::int64_t opx_sweep_time(std::int64_t calls) {
  return time_calls(calls, current.in_opx, current.arguments);
}

std::int64_t opx_sweep_time_eigen(std::int64_t calls) {
  return time_calls(calls, current.in_eigen, current.eigen_arguments);
}
}
