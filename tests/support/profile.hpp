#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>

#include <nlohmann/json.hpp>
#include <opx/opx.hpp>

namespace opx_test {

using Json = nlohmann::json;

inline Json profile() { return Json::parse(opx::profiler::report().json()); }

/// Returns the rows of a table that have every key and value of `pattern`.
inline Json rows_like(const Json& table, const Json& pattern) {
  Json found = Json::array();
  for (const Json& row : table) {
    bool fits = true;
    for (const auto& item : pattern.items()) {
      fits = fits && row.contains(item.key()) && row.at(item.key()) == item.value();
    }
    if (fits) found.push_back(row);
  }
  return found;
}

/// Expects exactly one row with these keys and values.
inline void expect_row(const Json& table, const Json& pattern, opx::Site site = opx::Site::here()) {
  if (rows_like(table, pattern).size() == 1) return;
  ADD_FAILURE_AT(site.file, site.line) << "no single row like " << pattern << " in " << table.dump(1);
}

inline std::int64_t total(const Json& rows, const std::string& key) {
  std::int64_t sum = 0;
  for (const Json& row : rows) sum += row.at(key).get<std::int64_t>();
  return sum;
}

inline std::int64_t calls_of(const Json& report, const std::string& op) {
  return total(rows_like(report.at("ops"), {{"name", op}}), "calls");
}

}  // namespace opx_test
