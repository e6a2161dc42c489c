#include "backends/cuda/runtime/streams.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "support/process/lifetime.hpp"

namespace opx::cuda {
namespace {

struct OpenScopes {
  /// The innermost scope is last.
  std::vector<std::pair<const Streams*, std::shared_ptr<Lane>>> lanes;

  auto innermost(const Streams* device) {
    return std::find_if(lanes.rbegin(), lanes.rend(), [&](const auto& lane) { return lane.first == device; });
  }
};

/// Returns the open lane that has taken over this one's work, which may be the lane itself.
std::shared_ptr<Lane> open_lane(std::shared_ptr<Lane> lane) {
  while (lane->joined) lane = lane->joined;
  return lane;
}

}  // namespace

Streams::Streams() : own_(std::make_shared<Lane>()) {
  // The stream is blocking, which orders it with the program's kernels on the legacy default stream.
  driver().create_stream(&own_->stream, CU_STREAM_DEFAULT);
  driver().create_event(&marker_, CU_EVENT_DISABLE_TIMING);
}

const std::shared_ptr<Lane>& Streams::current() const {
  OpenScopes* const scopes = PerThread<OpenScopes>::existing();
  if (scopes == nullptr) return own_;
  const auto found = scopes->innermost(this);
  return found != scopes->lanes.rend() ? found->second : own_;
}

void Streams::enter(CUstream stream) {
  auto lane = std::make_shared<Lane>(Lane{stream});
  order(*current(), *lane);
  PerThread<OpenScopes>::get().lanes.emplace_back(this, std::move(lane));
}

void Streams::leave() {
  OpenScopes& scopes = PerThread<OpenScopes>::get();
  const auto found = scopes.innermost(this);
  if (found == scopes.lanes.rend()) return;
  const std::shared_ptr<Lane> ended = std::move(found->second);
  scopes.lanes.erase(std::next(found).base());
  ended->joined = current();
  order(*ended, *ended->joined);
}

void Streams::read(Users& users) {
  const std::shared_ptr<Lane>& next = current();
  if (users.writer == next) return;
  auto& readers = users.readers;
  for (std::shared_ptr<Lane>& reader : readers) reader = open_lane(reader);
  std::sort(readers.begin(), readers.end());
  readers.erase(std::unique(readers.begin(), readers.end()), readers.end());
  if (std::binary_search(readers.begin(), readers.end(), next)) return;
  if (users.writer) order(*open_lane(users.writer), *next);
  readers.push_back(next);
}

void Streams::write(Users& users) {
  const std::shared_ptr<Lane>& next = current();
  for (const std::shared_ptr<Lane>& reader : users.readers) order(*open_lane(reader), *next);
  users.readers.clear();
  if (users.writer == next) return;
  if (users.writer) order(*open_lane(users.writer), *next);
  users.writer = next;
}

bool Streams::would_wait(const Users& users) const {
  const auto is_beside = [&](const std::shared_ptr<Lane>& lane) {
    return lane && !lane->joined && lane != current();
  };
  return is_beside(users.writer) || std::any_of(users.readers.begin(), users.readers.end(), is_beside);
}

// A wait is for the event as it was last recorded, so one event serves for all.
void Streams::order(const Lane& earlier, const Lane& later) const {
  if (earlier.stream == later.stream) return;
  driver().record_event(marker_, earlier.stream);
  driver().stream_wait_event(later.stream, marker_, CU_EVENT_WAIT_DEFAULT);
}

}  // namespace opx::cuda
