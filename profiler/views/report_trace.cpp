// This file writes the report's events in Chrome's trace format.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "opx/profiler.hpp"
#include "profiler/views/model/profile.hpp"
#include "support/process/float_mode.hpp"

namespace opx::profiler {
namespace views {
namespace {

/// A `Row`'s texts have no control characters to escape.
std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

std::string event_json(const Row& event, double thread, double start_ns) {
  const std::string arguments = event.has("file")
                                    ? fmt::format(R"(,"args":{{"file":{},"line":{:.0f}}})",
                                                  json_string(event.text("file")), event.amount("line"))
                                    : "";
  return fmt::format(
      R"({{"name":{},"cat":{},"ph":"X","ts":{:.3f},"dur":{:.3f},"pid":{:.0f},"tid":{:.0f}{}}})",
      json_string(event.text("name")), json_string(event.text("class")), start_ns / 1000,
      event.amount("ns") / 1000, event.amount("process"), thread, arguments);
}

/// Gives each stream a track of its own, since a viewer drops events that partly overlap on one track.
class StreamTracks {
 public:
  /// The events must come in the order of their starts.
  std::string json_of(const Row& event, double start_ns) {
    const std::string name = fmt::format("{} stream {:.0f}", event.text("device"), event.amount("stream"));
    const auto [found, is_new] = tracks_.try_emplace(
        {event.amount("process"), name}, Track{first_thread + static_cast<double>(tracks_.size())});
    Track& track = found->second;
    // A stream runs one piece of work at a time, so an overlap is only the error of matching two clocks.
    start_ns = std::max(start_ns, track.end_ns);
    track.end_ns = start_ns + event.amount("ns");
    std::string json = event_json(event, track.thread, start_ns);
    if (!is_new) return json;
    return fmt::format(
        R"({{"name":"thread_name","ph":"M","pid":{:.0f},"tid":{:.0f},"args":{{"name":{}}}}},{}{})",
        event.amount("process"), track.thread, json_string(name), '\n', json);
  }

 private:
  /// The format knows only threads, so each stream gets a number that no real thread has.
  static constexpr double first_thread = 1 << 30;

  struct Track {
    double thread;
    double end_ns = 0;
  };

  std::map<std::pair<double, std::string>, Track> tracks_;
};

}  // namespace
}  // namespace views

std::string Report::trace() const {
  const DefaultFloatMode float_mode;
  const views::Profile profile(json_);
  // Of two that start together, a viewer takes the first for the outer one.
  std::vector<views::Row> events = profile.rows("events", "ns");
  views::sort_by_weight(events, [](const views::Row& event) { return -event.amount("start_ns"); });
  std::string trace = fmt::format(
      R"({{"displayTimeUnit":"ns","otherData":{{"program":{},"dropped_events":{:.0f}}},"traceEvents":[)",
      views::json_string(profile.text("program")), profile.amount("dropped_events"));
  views::StreamTracks streams;
  for (const views::Row& event : events) {
    trace += &event == events.data() ? "\n" : ",\n";
    const double start_ns = event.amount("start_ns") - events[0].amount("start_ns");
    trace += event.has("stream") ? streams.json_of(event, start_ns)
                                 : views::event_json(event, event.amount("thread"), start_ns);
  }
  return trace + "\n]}\n";
}

}  // namespace opx::profiler
