#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "opx/site.hpp"

namespace opx::mpi {

struct Traffic {
  std::int64_t collectives = 0;
  std::int64_t wait_ns = 0;
  std::int64_t sent_bytes = 0;

  Traffic& operator+=(const Traffic& more);
};

/// What each site's collective ops have cost this rank. Any thread may use it.
class CommStats {
 public:
  /// Does nothing unless the mode records ops.
  void record(const Site& site, const std::string& op, const Traffic& traffic);
  void clear();
  /// Adds the lists `ranks` and `spreads` to a JSON report.
  [[nodiscard]] std::string annotated(const std::string& report, int rank, const std::string& node) const;

 private:
  /// The key is a file, a line and an op.
  using Key = std::tuple<std::string, int, std::string>;

  std::map<Key, Traffic> sites_;
};

}  // namespace opx::mpi
