// This file writes the preload's part of the JSON report. It uses no JSON library, since a signal
// handler must not allocate.

#include <unistd.h>

#include <charconv>
#include <cmath>

#include "support/common/clock.hpp"
#include "totals.hpp"

namespace opx::preload {
namespace {

class JsonFile {
 public:
  explicit JsonFile(int descriptor) : descriptor_(descriptor) {}

  /// Each part is a number, or text that needs no escaping.
  template <class... Parts>
  void put(const Parts&... parts) {
    (put_part(parts), ...);
  }

  /// Writes like `put`, after a comma unless this is the first item of its list.
  template <class... Parts>
  void put_item(const Parts&... parts) {
    put(last_ == '[' ? "" : ",", parts...);
  }

  [[nodiscard]] Index ns_of(double ticks) const { return std::llround(ticks * ns_per_tick_); }

  /// Says whether all that was put has been written.
  bool flush() {
    is_whole_ = is_whole_ && write(descriptor_, buffer.data(), used_) == static_cast<ssize_t>(used_);
    used_ = 0;
    return is_whole_;
  }

 private:
  void put_part(std::string_view text) {
    for (const char letter : text) {
      if (used_ == buffer.size()) flush();
      buffer[used_++] = last_ = letter;
    }
  }

  void put_part(Index number) {
    std::array<char, 20> digits{};
    put_part({digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr});
  }

  /// The buffer isn't on the stack, since a signal handler's stack may be small.
  static inline std::array<char, 1 << 16> buffer{};

  int descriptor_;
  double ns_per_tick_ = Clock::nanoseconds_per_tick();
  std::size_t used_ = 0;
  char last_ = 0;
  bool is_whole_ = true;
};

void begin_site(JsonFile& file, const Site& site) {
  file.put_item(R"({"file":)", site.file_json, R"(,"line":)", site.line, R"(,"function":)",
                site.function_json, R"(,"op":")", site.routine->name, "\"");
}

void put_counts(JsonFile& file, const Counts& counts) {
  file.put(R"(,"calls":)", counts.calls, R"(,"ns":)", file.ns_of(counts.ticks));
}

void put_op(JsonFile& file, const ThreadTotals& totals, std::string_view name, const Durations& by_step) {
  Counts counts;
  for (const auto& [site, own] : totals.sites) {
    if (site->routine->name == name) counts += own;
  }
  file.put_item(R"({"name":")", name, R"(","class":"linalg")");
  put_counts(file, counts);
  file.put(R"(,"bytes":)", counts.bytes, R"(,"min_ns":)", file.ns_of(counts.least_ticks), R"(,"max_ns":)",
           file.ns_of(counts.most_ticks), R"(,"durations":[)");
  for (int step = 0; step < std::ssize(by_step); ++step) {
    if (by_step[step] > 0) file.put_item("[", file.ns_of(std::exp2(step / 4.0)), ",", by_step[step], "]");
  }
  file.put("]}");
}

void put_blas(JsonFile& file, const BlasKey& key, const Counts& counts) {
  file.put_item(R"({"routine":")", key.routine, R"(","copied_bytes":0,"flops":)", counts.flops);
  put_counts(file, counts);
  if (key.overflow) file.put(R"(,"overflow":true)");
  if (key.items != 1) file.put(R"(,"items":)", key.items);
  constexpr std::array size_names{"m", "n", "k"};
  for (std::size_t i = 0; i < key.sizes.size(); ++i) {
    if (key.sizes[i] >= 0) file.put(",\"", size_names[i], "\":", key.sizes[i]);
  }
  for (std::size_t i = 0; i < key.vectors; ++i)
    file.put(i == 0 ? R"(,"increments":[)" : ",", key.increments[i], i + 1 == key.vectors ? "]" : "");
  const std::string_view orders = key.orders.data();
  for (std::size_t i = 0; i < orders.size(); ++i)
    file.put(i == 0 ? R"(,"orders":")" : " x ", orders.substr(i, 1), i + 1 == orders.size() ? "\"" : "");
  file.put("}");
}

void put_events(JsonFile& file, const Totals& totals) {
  const Index process = getpid();
  file.put(R"(,"dropped_events":)", totals.dropped_events, R"(,"events":[)");
  for (const Event& event : totals.events) {
    file.put_item(R"({"name":")", event.site->routine->name, R"(","class":"linalg","file":)",
                  event.site->file_json, R"(,"line":)", event.site->line, R"(,"process":)", process,
                  R"(,"thread":)", event.thread, R"(,"start_ns":)", event.end_ns - file.ns_of(event.ticks),
                  R"(,"ns":)", file.ns_of(event.ticks), "}");
  }
  file.put("]");
}

}  // namespace

bool write_json_report(int descriptor, const Totals& totals, Index now_ns, Stage stage) {
  JsonFile file(descriptor);
  file.put(R"({"format":"opx-profile","version":1,"program":)", totals.program_json, R"(,"wall_ns":)",
           now_ns - totals.start_ns, R"(,"notes":[)");
  if (stage != Stage::exited) {
    // The note goes on inside the name's quotes.
    file.put(
        std::string_view(totals.program_json).substr(0, totals.program_json.size() - 1),
        stage == Stage::running ? " is still running, or ended by a signal or exec" : " ended by a signal",
        ", so its last BLAS calls may be missing.\"");
  }
  file.put(R"(],"ops":[)");
  totals.for_each_thread([&](const ThreadTotals& thread) {
    for (const auto& [name, durations] : thread.durations) put_op(file, thread, name, durations);
  });
  file.put(R"(],"sites":[)");
  totals.for_each_thread([&](const ThreadTotals& thread) {
    for (const auto& [site, counts] : thread.sites) {
      begin_site(file, *site);
      put_counts(file, counts);
      file.put(R"(,"bytes":)", counts.bytes, R"(,"penalties":[]})");
    }
  });
  file.put(R"(],"blas":[)");
  totals.for_each_thread([&](const ThreadTotals& thread) {
    for (const auto& [key, counts] : thread.blas) put_blas(file, key, counts);
  });
  file.put(R"(],"panics":[)");
  for (const PanicRecord& panic : totals.panics) {
    begin_site(file, *panic.site);
    file.put(R"(,"nan":)", panic.counts.nan, R"(,"inf":)", panic.counts.inf, R"(,"negative_inf":)",
             panic.counts.negative_inf, R"(,"count":)", panic.times, R"(,"origin":")", panic.origin,
             R"(","value_source":")", panic.source, "\"}");
  }
  file.put("]");
  if ((stage != Stage::running || totals.had_signal) && !totals.events.empty()) put_events(file, totals);
  file.put("}");
  return file.flush();
}

}  // namespace opx::preload
