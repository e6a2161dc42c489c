#include "profiler/views/model/row.hpp"

#include <algorithm>
#include <numeric>
#include <span>

#include "support/common/plain_text.hpp"
#include "support/json.hpp"

namespace opx::profiler::views {
namespace {

double number_in(const Json& value) { return value.is_number() ? value.get<double>() : 0; }
double magnitude_in(const Json& value) { return std::max(0.0, number_in(value)); }

std::string text_in(const Json& value) {
  return value.is_string() ? plain_text(value.get_ref<const std::string&>()) : "";
}

std::span<const Json> items_in(const Json* value) {
  if (value == nullptr || !value->is_array()) return {};
  return value->get_ref<const Json::array_t&>();
}

}  // namespace

std::shared_ptr<const Json> parse_report(const std::string& json) {
  return std::make_shared<const Json>(Json::parse(json));
}

const Json* Row::find(const char* key) const {
  const auto value = object_->find(key);
  return value == object_->end() ? nullptr : &*value;
}

bool Row::flag(const char* key) const {
  const Json* const value = find(key);
  return value != nullptr && value->is_boolean() && value->get<bool>();
}

double Row::amount(const char* key) const { return std::min(magnitude(key), max_amount); }

double Row::magnitude(const char* key) const {
  const Json* const value = find(key);
  return value == nullptr ? 0 : magnitude_in(*value);
}

std::vector<double> Row::numbers(const char* key) const {
  std::vector<double> numbers;
  for (const Json& item : items_in(find(key)))
    numbers.push_back(std::clamp(number_in(item), -max_amount, max_amount));
  return numbers;
}

std::vector<std::array<double, 2>> Row::pairs(const char* key) const {
  std::vector<std::array<double, 2>> pairs;
  for (const Json& item : items_in(find(key))) {
    if (item.is_array() && item.size() == 2) pairs.push_back({magnitude_in(item[0]), magnitude_in(item[1])});
  }
  return pairs;
}

std::string Row::text(const char* key) const {
  const Json* const value = find(key);
  return value == nullptr ? "" : text_in(*value);
}

std::vector<std::string> Row::texts(const char* key) const {
  std::vector<std::string> texts;
  for (const Json& item : items_in(find(key))) texts.push_back(text_in(item));
  return texts;
}

std::vector<Row> Row::rows(const char* key) const {
  std::vector<Row> rows;
  for (const Json& item : items_in(find(key))) rows.emplace_back(item);
  return rows;
}

std::vector<Row> Row::rows(const char* key, const char* by) const {
  std::vector<Row> sorted = rows(key);
  sort_by_weight(sorted, [by](const Row& row) { return row.amount(by); });
  return sorted;
}

std::vector<std::size_t> heaviest_first(const std::vector<double>& weights) {
  std::vector<std::size_t> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::size_t left, std::size_t right) {
    return weights[left] != weights[right] ? weights[left] > weights[right] : left < right;
  });
  return order;
}

}  // namespace opx::profiler::views
