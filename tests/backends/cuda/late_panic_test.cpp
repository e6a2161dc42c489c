// A panic on the GPU comes after the call that made the value. On a real card it may come at any later op, so
// the ops behind a bad one share a block with the wait that must throw it.

#include <unistd.h>

#include <functional>
#include <thread>

#include "backends/cuda/fixture.hpp"
#include "backends/cuda/program_cuda.hpp"
#include "support/profile.hpp"

namespace opx_test {
namespace {

opx::Panic panic_at_the_wait(opx::Site site = opx::Site::here()) {
  return panic_of([] { opx::synchronize(); }, site);
}

class CudaLatePanic : public OnGpu {
 protected:
  void SetUp() override {
    OnGpu::SetUp();
    clean_ = opx::array<float>({1, 2, 3, 4});
    bad_ = opx::array<float>({4, -1, 9, -2});
    opx::set_mode(Mode::any_panic);
  }

  Array make_nans(int line = 10) const { return opx::sqrt(bad_, {}, app_line(line)); }

  static void expect_the_nans(const opx::Panic& panic, int line = 10, opx::Site site = opx::Site::here()) {
    const testing::ScopedTrace trace(site.file, site.line, panic.what());
    EXPECT_EQ(panic.op(), "sqrt");
    EXPECT_EQ(panic.where().line, line);
    EXPECT_EQ(panic.nan_count(), 2);
    EXPECT_EQ(panic.index(), Dims{1});
    EXPECT_THAT(panic.what(),
                mentions({"sqrt(f32[4]) on cuda:0", "z[1] = nan, from x = -1", "made by this op"}));
  }

  Array clean_;
  Array bad_;
};

TEST_F(CudaLatePanic, IsThrownOnceByEachKindOfWait) {
  const Array square = opx::eye(2);
  const Array integers = opx::array<std::int32_t>({6, 3});
  std::vector<float> memory(4);
  const Array wrapped = opx::wrap(memory.data(), {4});
  const std::string file = testing::TempDir() + "opx-late-panic-" + std::to_string(getpid()) + ".npy";
  const std::vector<std::pair<const char*, std::function<void(const Array&)>>> waits{
      {"synchronize", [](const Array&) { opx::synchronize(); }},
      {"at", [](const Array& z) { static_cast<void>(z.at<float>({0})); }},
      {"item", [](const Array& z) { static_cast<void>(z.slice(0, {.stop = 1}).item<float>()); }},
      {"to_vector", [](const Array& z) { values_of(z); }},
      {"data", [](const Array& z) { static_cast<void>(z.data<const float>()); }},
      {"to", [](const Array& z) { static_cast<void>(z.to(cpu)); }},
      {"print", [](const Array& z) { std::ostringstream() << z; }},
      {"save", [&](const Array& z) { opx::save(file, z); }},
      {"iamax", [&](const Array&) { linalg::iamax(clean_); }},
      {"potrf", [&](const Array&) { linalg::potrf(square); }},
      {"integer division", [&](const Array&) { integers / integers; }},
      {"a wrapped out", [&](const Array&) { wrapped.assign(clean_); }}};
  for (const auto& entry : waits) {
    SCOPED_TRACE(entry.first);
    Array z;
    ASSERT_NO_THROW(z = make_nans());
    expect_the_nans(panic_of([&] { entry.second(z); }));
    ASSERT_NO_THROW(entry.second(z));
    EXPECT_THAT(values_of(z), same_values({2, nan, 3, nan})) << "an op that panics has run to its end";
  }
  std::filesystem::remove(file);
}

TEST_F(CudaLatePanic, IsThrownByTheNextOpOnceTheDeviceHasFinished) {
  make_nans();
  program::wait_for(opx::cuda::stream());
  expect_the_nans(panic_of([&] { clean_ + clean_; }));
}

TEST_F(CudaLatePanic, IsThrownThoughTheModeIsOffByThen) {
  make_nans();
  opx::set_mode(Mode::disabled);
  expect_the_nans(panic_at_the_wait());
}

TEST_F(CudaLatePanic, NamesTheOpThatMadeTheValueAndDropsThoseBehindIt) {
  expect_the_nans(panic_of([&] {
    for (int i = 0; i < 5; ++i) clean_ + clean_;
    const Array z = make_nans();
    opx::sum(z + z);
    make_nans(20);
    opx::synchronize();
  }));
  EXPECT_NO_THROW(opx::synchronize());
  make_nans(30);
  expect_the_nans(panic_at_the_wait(), 30);
}

TEST_F(CudaLatePanic, GivesTheOperandsAsTheyWereThoughTheyAreOverwrittenAndGone) {
  const opx::Panic panic = panic_of([] {
    {
      const Array x = opx::array<float>({1, 37.5, 3});
      x /= opx::array<float>({2, 0, 2});
      x.assign(5);
    }
    opx::ones({3});
    opx::synchronize();
  });
  EXPECT_THAT(panic.what(), mentions({"divide(f32[3], f32[3])", "z[1] = inf, from x = 37.5 and y = 0"}));
}

TEST_F(CudaLatePanic, KeepsANumberThatIsGone) {
  opx::divide(-7.25, clean_ - clean_);
  EXPECT_THAT(panic_at_the_wait().what(), mentions({"z[0] = -inf, from x = -7.25 and y = 0"}));
}

TEST_F(CudaLatePanic, OfBlasIsLateToo) {
  const Array a = opx::array<float>({1, 1e30F}, {2, 1});
  ASSERT_NO_THROW(linalg::syrk(a, {}, app_line(7)));
  const opx::Panic panic = panic_at_the_wait();
  EXPECT_EQ(panic.op(), "linalg.syrk");
  EXPECT_EQ(panic.where().line, 7);
  EXPECT_EQ(panic.inf_count(), 1);
  EXPECT_EQ(panic.index(), (Dims{1, 1}));
}

TEST_F(CudaLatePanic, ComesBeforeTheErrorOfALaterOp) {
  const Array indefinite = -opx::eye(2);
  const Array zeros = opx::zeros({2}, {.dtype = DType::i32});
  make_nans();
  expect_the_nans(panic_of([&] { linalg::potrf(indefinite); }));
  EXPECT_THROW(linalg::potrf(indefinite), opx::LinalgError);
  make_nans();
  expect_the_nans(panic_of([&] { zeros / zeros; }));
  EXPECT_THROW(zeros / zeros, opx::ArithmeticError);
}

TEST_F(CudaLatePanic, IsNotLostToAnOpThatIsRefused) {
  const Array wider = opx::ones({5});
  expect_the_nans(panic_of([&] {
    make_nans();
    static_cast<void>(thrown_by<opx::ShapeError>([&] { clean_ + wider; }));
    opx::synchronize();
  }));
}

TEST_F(CudaLatePanic, IsThrownWithin1024OpsByALoopThatNeverWaits) {
  int ops = 0;
  make_nans();
  expect_the_nans(panic_of([&] {
    for (; ops < 3000; ++ops) opx::add(clean_, 0, {.out = clean_});
  }));
  EXPECT_LE(ops, 1024);
}

TEST_F(CudaLatePanic, IsFoundAfterThousandsOfCleanOps) {
  for (int i = 0; i < 2500; ++i) clean_ += 1;
  make_nans();
  expect_the_nans(panic_at_the_wait());
  EXPECT_THAT(values_of(clean_), ElementsAre(2501, 2502, 2503, 2504));
}

TEST_F(CudaLatePanic, FollowsTheOptionsAtTheTimeOfTheCall) {
  opx::set_panic({.skip = {"sqrt"}});
  make_nans();
  opx::set_panic({});
  EXPECT_NO_THROW(opx::synchronize());

  make_nans();
  opx::set_panic({.action = opx::PanicAction::log, .skip = {"sqrt"}});
  expect_the_nans(panic_at_the_wait());
}

TEST_F(CudaLatePanic, IsNotHiddenByASkippedOneBeforeIt) {
  opx::set_panic({.skip = {"app.cpp:10"}});
  make_nans(10);
  make_nans(20);
  expect_the_nans(panic_at_the_wait(), 20);
}

TEST_F(CudaLatePanic, UnderLogIsRecordedForEveryOpAndNeverThrown) {
  opx::set_panic({.action = opx::PanicAction::log});
  for (const int line : {10, 20, 10}) make_nans(line);
  EXPECT_NO_THROW(opx::synchronize());
  const Json panics = profile().at("panics");
  EXPECT_EQ(total(rows_like(panics, {{"line", 10}, {"nan", 2}}), "count"), 2) << panics;
  EXPECT_EQ(total(rows_like(panics, {{"line", 20}, {"nan", 2}}), "count"), 1) << panics;
}

TEST_F(CudaLatePanic, IsNeitherThrownNorLostByTheProfiler) {
  opx::set_mode(Mode::all | Mode::any_panic);
  make_nans();
  EXPECT_EQ(calls_of(profile(), "sqrt"), 1);
  expect_the_nans(panic_at_the_wait());

  make_nans(20);
  EXPECT_NO_THROW(opx::profiler::reset());
  expect_the_nans(panic_at_the_wait(), 20);
}

TEST_F(CudaLatePanic, BelongsToTheThreadThatQueuedTheOp) {
  const Array z = make_nans();
  std::thread([&] {
    EXPECT_NO_THROW(opx::synchronize());
    EXPECT_THAT(values_of(z), same_values({2, nan, 3, nan}));
  }).join();
  expect_the_nans(panic_at_the_wait());
}

TEST_F(CudaLatePanic, OutlastsAStreamScope) {
  {
    const opx::cuda::StreamScope scope(program::new_stream());
    make_nans();
  }
  expect_the_nans(panic_at_the_wait());
}

TEST_F(CudaLatePanic, IsNotLateUnderSyncOrForAWrappedOut) {
  std::vector<float> memory(4);
  expect_the_nans(panic_of([&] { opx::sqrt(bad_, {.out = opx::wrap(memory.data(), {4})}, app_line(10)); }));
  EXPECT_THAT(Values(memory.begin(), memory.end()), same_values({2, nan, 3, nan}));

  opx::cuda::set_sync(true);
  EXPECT_TRUE(opx::cuda::waits_after_each_op());
  expect_the_nans(panic_of([&] { make_nans(); }));
}

}  // namespace
}  // namespace opx_test
