#pragma once

#include <memory>
#include <vector>

#include "backends/cuda/runtime/libraries/driver.hpp"

namespace opx::cuda {

/// opx's own stream on a device, or a host's for as long as one `StreamScope` lasts.
struct Lane {
  CUstream stream;
  /// Set when the scope has ended, and the host may have destroyed its stream: the lane that it joined.
  std::shared_ptr<Lane> joined{};
};

/// The lanes whose queued work may still touch some memory.
struct Users {
  /// Null if nothing has written it.
  std::shared_ptr<Lane> writer;
  /// Others, which have read it since.
  std::vector<std::shared_ptr<Lane>> readers;

  [[nodiscard]] bool any() const { return writer || !readers.empty(); }
};

/// A device's lanes, and the order between them. The caller has `Exclusive` use of the device.
class Streams {
 public:
  Streams();

  /// The calling thread's.
  [[nodiscard]] const std::shared_ptr<Lane>& current() const;

  void enter(CUstream stream);
  void leave();

  /// Orders the current lane after the work that a read, or a write, must follow, and notes it as a user.
  void read(Users& users);
  void write(Users& users);
  /// Whether a write would hold the current lane up behind another that is at work beside it.
  [[nodiscard]] bool would_wait(const Users& users) const;

 private:
  void order(const Lane& earlier, const Lane& later) const;

  std::shared_ptr<Lane> own_;
  CUevent marker_ = nullptr;
};

}  // namespace opx::cuda
