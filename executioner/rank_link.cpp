#include "executioner/rank_link.hpp"

#include <atomic>

namespace opx {
namespace {

constinit std::atomic<RankLink*> current_link{nullptr};

}  // namespace

void set_rank_link(RankLink& link) { current_link = &link; }

RankLink* rank_link() { return current_link; }

}  // namespace opx
