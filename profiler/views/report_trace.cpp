// The report's events in Chrome's trace format.

#include <fmt/core.h>

#include <algorithm>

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

std::string event_json(const Row& event, double origin_ns) {
  const std::string arguments = event.has("file")
                                    ? fmt::format(R"(,"args":{{"file":{},"line":{:.0f}}})",
                                                  json_string(event.text("file")), event.amount("line"))
                                    : "";
  return fmt::format(
      R"({{"name":{},"cat":{},"ph":"X","ts":{:.3f},"dur":{:.3f},"pid":{:.0f},"tid":{:.0f}{}}})",
      json_string(event.text("name")), json_string(event.text("class")),
      (event.amount("start_ns") - origin_ns) / 1000, event.amount("ns") / 1000, event.amount("process"),
      event.amount("thread"), arguments);
}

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
  for (const views::Row& event : events) {
    trace += &event == events.data() ? "\n" : ",\n";
    trace += views::event_json(event, events[0].amount("start_ns"));
  }
  return trace + "\n]}\n";
}

}  // namespace opx::profiler
