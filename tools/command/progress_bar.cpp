#include "progress_bar.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "terminal.hpp"

namespace opx::command {
namespace {

constexpr std::chrono::seconds delay_of_bar(1);
constexpr std::chrono::milliseconds period_of_bar(100);
constexpr std::size_t bar_cells = 20;
constexpr const char* erase_to_end = "\x1b[K";

bool can_draw_on_stderr() {
  const char* const terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && terminal != nullptr && std::string_view(terminal) != "dumb";
}

bool is_background_job() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

/// If the total is unknown, as a pipe's size is, a short bar moves to and fro.
std::string bar_text(std::size_t done, std::size_t total, std::size_t frame) {
  if (total == 0) {
    constexpr std::size_t travel = bar_cells - 3;
    const std::size_t step = frame % (2 * travel);
    return fmt::format("[{:{}}]     ", std::string(std::min(step, 2 * travel - step), ' ') + "###",
                       bar_cells);
  }
  const std::size_t percent = 100 * std::min(done, total) / total;
  return fmt::format("[{:{}}] {:3}%", std::string(percent * bar_cells / 100, '#'), bar_cells, percent);
}

/// A line that wrapped couldn't be erased. No character of UTF-8 takes more columns than bytes.
std::string_view cut_to_fit(std::string_view line, std::size_t columns) {
  if (line.size() <= columns) return line;
  while (columns > 0 && (static_cast<unsigned char>(line[columns]) & 0xC0U) == 0x80U) --columns;
  return line.substr(0, columns);
}

}  // namespace

ProgressBar::ProgressBar() {
  if (!can_draw_on_stderr()) return;
  try {
    drawer_ = std::thread([this] {
      std::unique_lock lock(mutex_);
      while (!ended_.wait_for(lock, period_of_bar, [this] { return has_ended_; })) draw();
    });
    watched_file_progress = &progress_;
  } catch (const std::system_error&) {
    // The work can go on without a bar.
  }
}

ProgressBar::~ProgressBar() {
  if (!drawer_.joinable()) return;
  watched_file_progress = nullptr;
  hide();
  {
    const std::scoped_lock lock(mutex_);
    has_ended_ = true;
  }
  ended_.notify_one();
  drawer_.join();
}

void ProgressBar::show(const char* stage, const std::string& subject) {
  if (!drawer_.joinable()) return;
  const std::scoped_lock lock(mutex_);
  note_file_progress(stage, 0, 0);
  subject_ = printable(subject);
  std::ranges::replace(subject_, '\n', '?');
  draw();
}

void ProgressBar::hide() {
  const std::scoped_lock lock(mutex_);
  subject_.clear();
  if (std::exchange(is_drawn_, false)) std::fprintf(stderr, "\r%s", erase_to_end);
}

void ProgressBar::draw() {
  const auto elapsed = std::chrono::steady_clock::now() - start_;
  if (subject_.empty() || elapsed < delay_of_bar || is_background_job()) return;
  const std::string line =
      fmt::format("{} {:3} s  {} {}", bar_text(progress_.done, progress_.total, elapsed / period_of_bar),
                  elapsed / std::chrono::seconds(1), progress_.stage.load(), subject_);
  const std::string shown(cut_to_fit(line, columns_of(STDERR_FILENO) - 1));
  std::fprintf(stderr, "\r%s%s", shown.c_str(), erase_to_end);
  is_drawn_ = true;
}

}  // namespace opx::command
