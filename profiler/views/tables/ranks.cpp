// These tables describe a job that ran on several ranks.

#include <fmt/format.h>

#include <algorithm>

#include "profiler/views/tables/dashboard.hpp"

namespace opx::profiler::views {

Table rank_table(const Profile& profile) {
  Table table{
      "Ranks",
      {{"rank"}, spare("host", Content::text), {"in ops"}, {"waiting"}, {"sent"}, spare("collectives")},
      8};
  table.help = "Waiting is all the time in opx's MPI calls. The others wait for the rank that waits least.";
  std::vector<Row> ranks = profile.rows("ranks", "ns");
  sort_by_weight(ranks, [](const Row& rank) { return -rank.amount("wait_ns"); });
  if (ranks.size() > 1) table.note = fmt::format("The slowest is rank {}.", ranks[0].amount("rank"));
  for (const Row& rank : ranks) {
    table.add({count_cell(rank.amount("rank")),
               {rank.text("host")},
               time_cell(rank.amount("ns")),
               time_cell(rank.amount("wait_ns")),
               bytes_cell(rank.amount("sent_bytes")),
               count_cell(rank.amount("collectives"))});
  }
  return table;
}

Table spread_table(const Profile& profile) {
  Table table{
      "Sites over ranks",
      {site_column, op_column, {"least"}, spare("mean"), {"most"}, {"on rank"}, {"waiting"}, {"sent"}}};
  table.help = "A rank's time in the op, and its mean wait. The bytes are those of all ranks.";
  std::vector<Row> sites = profile.rows("spreads");
  const auto mean = [](const Row& site, const char* key) {
    return site.amount(key) / std::max(site.amount("ranks"), 1.0);
  };
  sort_by_weight(sites, [&](const Row& site) { return mean(site, "ns") + mean(site, "wait_ns"); });
  for (const Row& site : sites) {
    table.add({profile.site(site),
               {site.text("op")},
               time_cell(site.amount("least_ns")),
               time_cell(mean(site, "ns")),
               time_cell(site.amount("most_ns")),
               site.amount("most_ns") > 0 ? count_cell(site.amount("slowest_rank")) : Cell{},
               blank_if_0(time_cell(mean(site, "wait_ns"))),
               blank_if_0(bytes_cell(site.amount("sent_bytes")))});
  }
  return table;
}

}  // namespace opx::profiler::views
