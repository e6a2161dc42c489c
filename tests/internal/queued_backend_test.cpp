// The executioner must serve a device that only queues its work. This one does, on the CPU's kernels.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <opx/opx.hpp>
#include <thread>

#include "backends/backend.hpp"

namespace opx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::int64_t time_of_each_op_ns = 5'000'000;

class QueuedBackend final : public Backend {
 public:
  [[nodiscard]] std::string description() const override { return "a queue"; }

  std::shared_ptr<Buffer> allocate(std::size_t bytes, Device device) override {
    return std::make_shared<WaitingBuffer>(*this, allocate_host_buffer(bytes), device);
  }

  Outcome run(const MapPlan& plan, const RunOptions& options) override { return enqueue(plan, options); }
  Outcome run(const ReducePlan& plan, const RunOptions& options) override { return enqueue(plan, options); }
  Outcome run(const BlasPlan& plan, const RunOptions& options) override {
    work_off();  // It owes the host LAPACK's status.
    return cpu_.run(plan, options);
  }

  std::optional<Completion> collect(Ticket ticket, Wait wait) override {
    if (wait == Wait::yes) work_off();
    auto done = completions_.extract(ticket);
    return done ? std::optional(std::move(done.mapped())) : std::nullopt;
  }

  void work_off() {
    for (; !queue_.empty(); queue_.pop_front()) queue_.front()();
  }

  [[nodiscard]] std::size_t queued() const { return queue_.size(); }
  [[nodiscard]] std::size_t uncollected() const { return completions_.size(); }

 private:
  class WaitingBuffer final : public Buffer {
   public:
    WaitingBuffer(QueuedBackend& backend, std::shared_ptr<Buffer> host, Device device)
        : Buffer(host->address(), device), memory(std::move(host)), backend_(backend) {}

    std::byte* host_data(Access /*access*/) override {
      backend_.work_off();
      return address();
    }

    std::shared_ptr<Buffer> memory;

   private:
    QueuedBackend& backend_;
  };

  static std::vector<View*> views_of(MapPlan& plan) {
    return {&plan.views[x_slot], &plan.views[y_slot], &plan.views[z_slot]};
  }
  static std::vector<View*> views_of(ReducePlan& plan) { return {&plan.x, &plan.z}; }

  template <class Plan>
  Outcome enqueue(Plan plan, const RunOptions& options) {
    // The arrays may be gone before the work is done, so it holds on to their memory.
    std::vector<std::shared_ptr<Buffer>> in_use;
    for (View* const view : views_of(plan)) {
      if (view->buffer != nullptr)
        view->buffer = in_use.emplace_back(static_cast<WaitingBuffer*>(view->buffer)->memory).get();
    }
    const Intervals condition = plan.condition != nullptr ? *plan.condition : Intervals();
    const Ticket ticket = next_ticket_++;
    queue_.emplace_back([=, this, held = std::move(in_use)]() mutable {
      plan.condition = &condition;
      Findings findings = cpu_.run(plan, options).findings;
      if (options.observed) completions_[ticket] = {std::move(findings), time_of_each_op_ns};
    });
    return {options.observed ? std::optional(ticket) : std::nullopt, {}, 0};
  }

  Backend& cpu_ = *find_backend(Device::cpu());
  std::deque<std::function<void()>> queue_;
  std::map<Ticket, Completion> completions_;
  Ticket next_ticket_ = 0;
};

class QueuedDevice : public testing::Test {
 protected:
  void SetUp() override { install_backend(Device::Kind::cuda, &backend_); }
  void TearDown() override {
    synchronize();
    EXPECT_EQ(backend_.uncollected(), 0U);
    install_backend(Device::Kind::cuda, nullptr);
  }

  static Array on_device(std::initializer_list<double> values) {
    return array<double>(values).to(Device::cuda());
  }

  QueuedBackend backend_;
};

TEST_F(QueuedDevice, WaitsOnlyWhenTheHostReads) {
  const ModeScope scope(Mode::all | Mode::any_panic);
  const Array x = on_device({1, 2, 3});
  const Array total = sum(x * x + 1);
  const Array above = count(x, cond::greater(1.5));
  EXPECT_EQ(backend_.queued(), 4U);
  EXPECT_EQ(total.device(), Device::cuda());
  EXPECT_EQ(total.item<double>(), 17);
  EXPECT_EQ(above.item<int>(), 2);
}

TEST_F(QueuedDevice, ResolvesOverlapInTheQueue) {
  const Array x = on_device({1, 2, 6, 24});
  x.slice(0, {.start = 1}) /= x.slice(0, {.stop = -1});
  EXPECT_THAT(x.to_vector<double>(), ElementsAre(1, 2, 3, 4));
}

TEST_F(QueuedDevice, ALatePanicNamesTheOpThatMadeTheValue) {
  const ModeScope scope(Mode::nan_panic);
  const Array other = on_device({1, 2});
  const int line = __LINE__ + 1;
  static_cast<void>(sqrt(on_device({4, -9})));  // Its operand and result are gone when it runs.
  const Array later = other + 1;
  try {
    synchronize();
    FAIL() << "no panic";
  } catch (const Panic& panic) {
    EXPECT_EQ(panic.op(), "sqrt");
    EXPECT_EQ(panic.where().line, line);
    EXPECT_THAT(panic.what(), HasSubstr("sqrt(f64[2]) on cuda:0"));
    EXPECT_THAT(panic.what(), HasSubstr("z[1] = nan, from x = -9"));
  }
  EXPECT_THAT(later.to_vector<double>(), ElementsAre(2, 3));
}

TEST_F(QueuedDevice, APanicThatHasArrivedIsThrownByTheNextOp) {
  const ModeScope scope(Mode::inf_panic);
  const Array x = on_device({1, 2});
  const Array infinite = x / 0;
  backend_.work_off();
  EXPECT_THROW(x + x, Panic);
}

TEST_F(QueuedDevice, APanicLeftWhenItsThreadEndsAborts) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leave_a_panic = [] {
    const ModeScope scope(Mode::nan_panic);
    static_cast<void>(log(on_device({-1})));
  };
  EXPECT_DEATH(std::thread(leave_a_panic).join(), "contains 1 NaN");
}

TEST_F(QueuedDevice, TheProfileHasTheDevicesTime) {
  const Array x = on_device({1, 2});
  profiler::reset();
  const ModeScope scope(Mode::all);
  for (int i = 0; i < 3; ++i) static_cast<void>(x + x);
  synchronize();
  const auto ops = nlohmann::json::parse(profiler::report().json())["ops"];
  ASSERT_EQ(ops.size(), 1U);
  EXPECT_EQ(ops[0]["calls"], 3);
  // The profiler keeps ticks, whose length it measures anew each time.
  EXPECT_NEAR(ops[0]["ns"].get<double>(), 3 * time_of_each_op_ns, time_of_each_op_ns);
}

TEST_F(QueuedDevice, OperandsOnTwoDevicesAreRefused) {
  EXPECT_THAT([] { on_device({1}) + array<double>({1}); },
              testing::ThrowsMessage<DeviceError>(HasSubstr("to(")));
}

}  // namespace
}  // namespace opx
