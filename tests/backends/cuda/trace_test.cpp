// A trace shows a GPU's work on its stream's track, at the device's times.

#include <map>

#include "backends/cuda/fixture.hpp"
#include "backends/cuda/program_cuda.hpp"
#include "support/profile.hpp"

namespace opx_test {
namespace {

class CudaTrace : public OnGpu {
 protected:
  void SetUp() override {
    OnGpu::SetUp();
    opx::set_mode(opx::Mode::all);
    opx::profiler::set_tracing(true);
  }
  void TearDown() override {
    opx::profiler::set_tracing(false);
    OnGpu::TearDown();
  }
};

TEST_F(CudaTrace, GivesEachStreamANamedTrackOnWhichNothingOverlaps) {
  const opx::Array x = opx::ones({4});
  for (int i = 0; i < 5; ++i) opx::add(x, x, {}, app_line(1));
  {
    const opx::cuda::StreamScope scope(program::new_stream());
    for (int i = 0; i < 3; ++i) opx::add(x, x, {}, app_line(2));
  }
  const opx::profiler::Report report = opx::profiler::report();
  const Json events = Json::parse(opx::profiler::Report::merge({report}).trace()).at("traceEvents");
  std::map<std::int64_t, std::vector<int>> lines_by_track;
  std::map<std::int64_t, double> ends;
  for (const Json& event : rows_like(events, {{"name", "add"}})) {
    const auto track = event.at("tid").get<std::int64_t>();
    lines_by_track[track].push_back(event.at("args").at("line"));
    EXPECT_GT(event.at("ts").get<double>(), ends[track] - 1e-4) << events.dump(1);
    ends[track] = event.at("ts").get<double>() + event.at("dur").get<double>();
  }
  ASSERT_THAT(lines_by_track, testing::ElementsAre(testing::Pair(testing::Ne(gettid()), std::vector(5, 1)),
                                                   testing::Pair(testing::Ne(gettid()), std::vector(3, 2))));
  for (const auto& [track, lines] : lines_by_track) {
    const Json names = rows_like(events, {{"ph", "M"}, {"name", "thread_name"}, {"tid", track}});
    ASSERT_EQ(names.size(), 1U);
    EXPECT_THAT(names[0].at("args").at("name").get<std::string>(), testing::StartsWith("cuda:0 stream "));
  }
}

TEST_F(CudaTrace, HasTheTimesAtWhichTheDeviceRanTheOps) {
  if (!gpu_is_fake()) GTEST_SKIP() << "Only the fake CUDA's clock is known: 1 ms for each kernel.";
  const opx::Array x = opx::ones({4});
  for (int i = 0; i < 5; ++i) opx::add(x, x);
  const Json events =
      rows_like(profile().at("events"), {{"name", "add"}, {"device", "cuda:0"}, {"ns", 1'000'000}});
  ASSERT_EQ(events.size(), 5U);
  int back_to_back = 0;
  for (std::size_t i = 1; i < events.size(); ++i) {
    const auto gap =
        events[i].at("start_ns").get<std::int64_t>() - events[i - 1].at("start_ns").get<std::int64_t>();
    back_to_back += gap == 1'000'000 ? 1 : 0;
  }
  EXPECT_GE(back_to_back, 2);  // The clocks are matched anew each second.
}

}  // namespace
}  // namespace opx_test
