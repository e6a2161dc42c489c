#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "support/json_fwd.hpp"

namespace opx::profiler::views {

/// The views avoid `OrderedJson`, which takes quadratic time over an object of many keys.
using Json = SortedJson;

std::shared_ptr<const Json> parse_report(const std::string& json);

/// An object of a report, as the views read it. A missing key gives 0 or nothing, and every text is
/// printable.
class Row {
 public:
  explicit Row(const Json& object) : object_(&object) {}

  [[nodiscard]] bool has(const char* key) const { return find(key) != nullptr; }
  [[nodiscard]] bool flag(const char* key) const;
  /// A count, time or size, held to [0, 2^64] so that sums and products of them are finite.
  [[nodiscard]] double amount(const char* key) const;
  /// A number of any size, but not below 0.
  [[nodiscard]] double magnitude(const char* key) const;
  [[nodiscard]] std::vector<double> numbers(const char* key) const;
  /// Returns a list of pairs, with negative numbers raised to 0.
  [[nodiscard]] std::vector<std::array<double, 2>> pairs(const char* key) const;
  [[nodiscard]] std::string text(const char* key) const;
  [[nodiscard]] std::vector<std::string> texts(const char* key) const;
  [[nodiscard]] std::vector<Row> rows(const char* key) const;
  /// Returns the rows by descending `amount(by)`. Equal rows keep the report's order.
  [[nodiscard]] std::vector<Row> rows(const char* key, const char* by) const;

 private:
  [[nodiscard]] const Json* find(const char* key) const;

  const Json* object_;
};

inline constexpr double max_amount = 0x1p64;

/// Returns the indices of `weights`, heaviest first. Equal weights keep their order.
std::vector<std::size_t> heaviest_first(const std::vector<double>& weights);

template <class T, class Weigh>
void sort_by_weight(std::vector<T>& items, Weigh weigh) {
  std::vector<double> weights;
  weights.reserve(items.size());
  for (const T& item : items) weights.push_back(weigh(item));
  std::vector<T> sorted;
  sorted.reserve(items.size());
  for (const std::size_t index : heaviest_first(weights)) sorted.push_back(std::move(items[index]));
  items = std::move(sorted);
}

}  // namespace opx::profiler::views
