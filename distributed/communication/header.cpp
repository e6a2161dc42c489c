#include "distributed/communication/header.hpp"

#include <fmt/format.h>

namespace opx::mpi {

Claim::Claim(const Topic& topic, int own_rank, const Site& site)
    : op(std::hash<std::string>()(topic.op)),
      details(std::hash<std::string>()(topic.details) ^ topic.rows),
      rank(own_rank),
      dtype(topic.dtype) {
  std::string place = to_string(site);
  place.erase(0, place.rfind('/') + 1);
  if (topic.includes_site) op ^= std::hash<std::string>()(place);
  if (site.line == 0) {
    topic.op.copy(text.data(), text.size() - 1);
  } else {
    fmt::format_to_n(text.data(), text.size() - 1, "called {}({}) at {}", topic.op, topic.details, place);
  }
}

void Header::merge(const Header& earlier, Header& later) {
  if (earlier.dissent.rank >= 0) {
    later.dissent = earlier.dissent;
  } else if (!earlier.first.agrees(later.first)) {
    later.dissent = later.first;
  }
  later.first = earlier.first;
  if (earlier.remote_error <= later.remote_error) {
    later.remote_error = earlier.remote_error;
    later.failed_rank = earlier.failed_rank;
  }
  later.flags |= earlier.flags;
  if (later.dissent.rank >= 0 || later.remote_error != no_failed_rank) return;
  merge_records(later.rule, earlier.words, std::span(later.words).first(later.word_count));
}

}  // namespace opx::mpi
