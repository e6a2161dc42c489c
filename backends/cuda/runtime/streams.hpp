#pragma once

#include <memory>
#include <vector>

#include "backends/cuda/runtime/libraries/driver.hpp"

namespace opx::cuda {

/// opx's own stream on a device, or one of the program's for as long as a `StreamScope` lasts.
struct Lane {
  CUstream stream;
  /// The lane that this one joined when its scope ended. The program may have destroyed `stream` since.
  std::shared_ptr<Lane> joined{};
};

/// The lanes whose queued work may still touch some memory.
struct Users {
  /// This is null if nothing has written the memory.
  std::shared_ptr<Lane> writer;
  /// The other lanes that have read the memory since.
  std::vector<std::shared_ptr<Lane>> readers;

  [[nodiscard]] bool any() const { return writer || !readers.empty(); }
};

/// A device's lanes, and the order between them. The caller has `Exclusive` use of the device.
class Streams {
 public:
  Streams();

  /// Returns the calling thread's lane.
  [[nodiscard]] const std::shared_ptr<Lane>& current() const;

  void enter(CUstream stream);
  void leave();

  /// Orders the current lane after the work that a read, or a write, must follow, and notes it as a user.
  void read(Users& users);
  void write(Users& users);
  /// Returns whether a write would make the current lane wait for another lane that is still open.
  [[nodiscard]] bool would_wait(const Users& users) const;

 private:
  void order(const Lane& earlier, const Lane& later) const;

  std::shared_ptr<Lane> own_;
  CUevent marker_ = nullptr;
};

}  // namespace opx::cuda
