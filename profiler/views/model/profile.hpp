#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>

#include "profiler/views/model/row.hpp"
#include "profiler/views/tables/table.hpp"

namespace opx::profiler::views {

/// A parsed report, with what all its views share.
class Profile : public Row {
 public:
  explicit Profile(const std::string& json) : Profile(parse_report(json)) {}

  [[nodiscard]] double calls() const { return calls_; }
  /// The time of all ops and element accesses, against which shares are computed.
  [[nodiscard]] double total_ns() const { return total_ns_; }
  /// That time without page faults, whose cost varies manyfold between runs. A loss is a share of this.
  [[nodiscard]] double working_ns() const { return std::max(total_ns_ - fault_ns_, 0.0); }
  /// Returns the shortest ending of the row's path that tells it from the others, and its line.
  [[nodiscard]] Cell site(const Row& row) const;

 private:
  explicit Profile(std::shared_ptr<const Json> document);
  void name_files();

  std::shared_ptr<const Json> document_;
  std::map<std::string, std::string> file_names_;
  double calls_ = 0;
  double total_ns_ = 0;
  double fault_ns_ = 0;
};

}  // namespace opx::profiler::views
