#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "support/file_progress.hpp"

namespace opx::command {

/// Shows on one line of stderr how far the library has got with a file. It appears once the command has run
/// for a second, and only if stderr is a terminal.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// Begins a stage of the work, such as "reading". The library may then name stages of its own.
  void show(const char* stage, const std::string& subject);
  /// Erases the bar until the next `show`. Call it before printing anything.
  void hide();

 private:
  /// The caller holds the mutex.
  void draw();

  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  FileProgress progress_;
  std::mutex mutex_;
  std::condition_variable ended_;
  /// It is empty while the bar is hidden.
  std::string subject_;
  bool is_drawn_ = false;
  bool has_ended_ = false;
  std::thread drawer_;
};

}  // namespace opx::command
