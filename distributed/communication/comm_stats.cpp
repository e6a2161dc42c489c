#include "distributed/communication/comm_stats.hpp"

#include <mutex>
#include <nlohmann/json.hpp>

#include "executioner/config/settings.hpp"
#include "support/process/lifetime.hpp"

namespace opx::mpi {
namespace {

struct CommStatsLock {
  std::mutex mutex;
};

const LockedAcrossFork<CommStatsLock> comm_stats_fork_lock;

}  // namespace

Traffic& Traffic::operator+=(const Traffic& more) {
  collectives += more.collectives;
  wait_ns += more.wait_ns;
  sent_bytes += more.sent_bytes;
  return *this;
}

void CommStats::record(const Site& site, const std::string& op, const Traffic& traffic) {
  if (!records(mode())) return;
  const std::lock_guard lock(process_wide<CommStatsLock>().mutex);
  sites_[{site.file, site.line, op}] += traffic;
}

void CommStats::clear() {
  const std::lock_guard lock(process_wide<CommStatsLock>().mutex);
  sites_.clear();
}

std::string CommStats::annotated(const std::string& report, int rank, const std::string& node) const {
  using nlohmann::json;
  json document = json::parse(report);
  std::map<Key, std::pair<std::uint64_t, Traffic>> all;
  for (const json& site : document.at("sites"))
    all[{site.at("file"), site.at("line"), site.at("op")}].first += site.at("ns").get<std::uint64_t>();
  {
    const std::lock_guard lock(process_wide<CommStatsLock>().mutex);
    for (const auto& [key, traffic] : sites_) all[key].second = traffic;
  }
  const auto row_of = [](std::uint64_t ns, const Traffic& traffic) {
    return json{{"ns", ns},
                {"collectives", traffic.collectives},
                {"wait_ns", traffic.wait_ns},
                {"sent_bytes", traffic.sent_bytes}};
  };
  std::uint64_t total_ns = 0;
  Traffic total;
  json& spreads = document["spreads"] = json::array();
  for (const auto& [key, cost] : all) {
    const auto& [file, line, op] = key;
    const auto& [ns, traffic] = cost;
    spreads.emplace_back(row_of(ns, traffic))
        .update({{"file", file},
                 {"line", line},
                 {"op", op},
                 {"ranks", 1},
                 {"least_ns", ns},
                 {"most_ns", ns},
                 {"slowest_rank", rank}});
    total_ns += ns;
    total += traffic;
  }
  document["ranks"].emplace_back(row_of(total_ns, total)).update({{"rank", rank}, {"host", node}});
  return document.dump(1, ' ', false, json::error_handler_t::replace) + '\n';
}

}  // namespace opx::mpi
