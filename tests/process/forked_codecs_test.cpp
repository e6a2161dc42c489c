// These tests fork while other threads decompress, or use the tables of codecs and custom ops.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <thread>

#include "support/checks.hpp"
#include "support/sanitized.hpp"

namespace opx_test {
namespace {

/// SIGALRM ends a child that hangs, which counts as a failure.
bool holds_in_forked_child(const std::function<bool()>& claim) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(claim() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

opx::Codec codec_of_sevens(const std::string& name, const std::function<void()>& on_decompress) {
  return {name, [](const Array&, const opx::CompressOptions&) { return std::vector<std::byte>(1); },
          [on_decompress](std::span<const std::byte>, const Array& elements) {
            on_decompress();
            elements.assign(7);
          }};
}

using ForkedCodecs = FreshSettings;
using ConcurrentDecompression = FreshSettings;

TEST_F(ForkedCodecs, LetAChildDecompressWhatAnotherThreadWasDecompressing) {
  static std::atomic<int> stage = 0;
  opx::register_codec(codec_of_sevens("HALTS_ONCE", [] {
    if (stage != 0) return;
    stage = 1;
    stage.notify_all();
    stage.wait(1);
  }));
  const Array packed = opx::compress(opx::ones({3}), "HALTS_ONCE");
  const std::jthread reader([&] { EXPECT_EQ(values_of(packed), Values(3, 7)); });
  stage.wait(0);
  EXPECT_TRUE(holds_in_forked_child(
      [&] { return opx::compression(packed).has_value() && values_of(packed) == Values(3, 7); }));
  stage = 2;
  stage.notify_all();
}

TEST_F(ForkedCodecs, LeaveNoTableLockedInAChild) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer's malloc may stay locked in a child";
  const Array x = opx::ones({1});
  const Array shared = opx::compress(x, "NOOP");
  const auto use_tables = [&](const std::string& name) {
    const opx::ScopedOp op(
        {.name = name, .kernel = [](const opx::HostCall& call) { call.result().assign(2); }});
    return !opx::codecs().empty() && opx::compression(shared).has_value() &&
           opx::execute(name, {opx::compress(x, "NOOP")}).at(0).item<int>() == 2;
  };
  ASSERT_TRUE(use_tables("test.in_parent"));
  const std::jthread user([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) use_tables("test.in_parent");
  });
  for (int child = 0; child < 50; ++child)
    ASSERT_TRUE(holds_in_forked_child([&] { return use_tables("test.in_child"); }));
}

TEST_F(ConcurrentDecompression, RunsTheCodecOnceAndAgainOnlyAfterAFailure) {
  static std::atomic<int> runs = 0;
  opx::register_codec(codec_of_sevens("FAILS_ONCE", [] {
    std::this_thread::yield();
    if (++runs == 1) throw std::runtime_error("not yet");
  }));
  const Array packed = opx::compress(opx::ones({3}), "FAILS_ONCE");
  EXPECT_THROW(values_of(packed), opx::FormatError);
  std::vector<std::jthread> readers(4);
  for (std::jthread& reader : readers)
    reader = std::jthread([&] { EXPECT_EQ(values_of(packed), Values(3, 7)); });
  readers.clear();
  EXPECT_EQ(runs, 2);
}

}  // namespace
}  // namespace opx_test
