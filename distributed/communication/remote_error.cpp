#include "distributed/communication/remote_error.hpp"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>
#include <string>

#include "opx/error.hpp"

namespace opx::mpi {
namespace {

using nlohmann::json;

struct ErrorClass {
  bool (*has)(const std::exception& error);
  std::exception_ptr (*make)(const std::string& message);
};

template <class T>
constexpr ErrorClass error_class{
    [](const std::exception& error) { return dynamic_cast<const T*>(&error) != nullptr; },
    [](const std::string& message) { return std::make_exception_ptr(T(message)); }};

constexpr std::array error_classes{
    error_class<DTypeError>, error_class<ShapeError>,  error_class<ArithmeticError>, error_class<DeviceError>,
    error_class<ScopeError>, error_class<FormatError>, error_class<ConfigError>,     error_class<Error>};

std::string with_rank(const std::exception& error, int rank) {
  return fmt::format("rank {}'s part: {}", rank, error.what());
}

json described(const std::exception_ptr& remote_error, int rank) try {
  std::rethrow_exception(remote_error);
} catch (const Panic& panic) {
  return {{"message", panic.what()},
          {"op", panic.op()},
          {"file", panic.where().file},
          {"line", panic.where().line},
          {"function", panic.where().function},
          {"counts", {panic.nan_count(), panic.inf_count(), panic.negative_inf_count()}},
          {"index", std::vector(panic.index().begin(), panic.index().end())},
          {"cause", panic.cause()},
          {"source", panic.source()}};
} catch (const LinalgError& error) {
  return {{"message", with_rank(error, rank)},
          {"info", error.info()},
          {"jitter", error.jitter()},
          {"item", std::vector(error.item().begin(), error.item().end())}};
} catch (const std::exception& error) {
  std::size_t place = 0;
  // An exception that isn't one of opx's becomes a plain `Error`.
  while (place + 1 < error_classes.size() && !error_classes[place].has(error)) ++place;
  return {{"message", with_rank(error, rank)}, {"class", place}};
}

}  // namespace

std::vector<std::uint8_t> pack_remote_error(const std::exception_ptr& remote_error, int rank) {
  return json::to_cbor(described(remote_error, rank));
}

std::exception_ptr unpack_remote_error(const std::vector<std::uint8_t>& bytes) {
  const json fields = json::from_cbor(bytes);
  const auto text = [&](const char* key) -> const std::string& {
    return fields.at(key).get_ref<const std::string&>();
  };
  if (fields.contains("class"))
    return error_classes.at(fields.at("class").get<std::size_t>()).make(text("message"));
  if (fields.contains("info")) {
    return std::make_exception_ptr(LinalgError(text("message"), fields.at("info").get<std::int64_t>(),
                                               fields.at("item").get<std::vector<std::int64_t>>(),
                                               fields.at("jitter").get<double>()));
  }
  const auto counts = fields.at("counts").get<std::array<std::int64_t, 3>>();
  return std::make_exception_ptr(Panic(
      text("message"), text("op"),
      {text("file").c_str(), fields.at("line").get<int>(), text("function").c_str()}, counts[0], counts[1],
      fields.at("index").get<std::vector<std::int64_t>>(), counts[2], text("cause"), text("source")));
}

}  // namespace opx::mpi
