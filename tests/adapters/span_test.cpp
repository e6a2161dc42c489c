#include <algorithm>
#include <functional>
#include <memory>
#include <numeric>
#include <span>

#include "support/checks.hpp"

namespace opx_test {
namespace {

OPX_SUITE_ON_EACH_DEVICE(Spans);

TEST_P(Spans, ReadAndWriteTheElementsInRowMajorOrder) {
  const Array x = opx::array<float>({1, 2, 3, 4, 5, 6}, {2, 3}) * 1;
  EXPECT_THAT(std::vector(x.span<float>().begin(), x.span<float>().end()), ElementsAre(1, 2, 3, 4, 5, 6));
  std::ranges::sort(x[1].span<float>(), std::greater());
  for (float& value : x[0].span<float>()) value = -value;
  EXPECT_EQ(values_of(x + 1), (Values{0, -1, -2, 7, 6, 5}));

  const opx::Span<float> held = x.span<float>();
  const std::span<const float> plain = held;
  x += 10;
  EXPECT_EQ(plain[5], 14);
  EXPECT_EQ(opx::sum(x).span<const float>().front(), 69);
  EXPECT_TRUE(opx::zeros({0, 3}).transpose().span<float>().empty());
}

TEST_P(Spans, KeepATemporaryArrayAlive) {
  std::weak_ptr<void> life;
  const auto temporary = [&] {
    const auto values = std::make_shared<Values>(Values{1, 2});
    life = values;
    return opx::wrap(values->data(), {2}, values);
  };
  double total = 0;
  for (const double value : temporary().span<const double>()) {
    ASSERT_FALSE(life.expired());
    total += value;
  }
  EXPECT_EQ(total, 3);
  EXPECT_TRUE(life.expired());
}

TEST_P(Spans, KeepTheirValuesThroughAWorkspacesNextCycle) {
  const opx::Workspace workspace("step", {.initial_bytes = 4096});
  const auto first_cycle = [&] {
    const opx::WorkspaceScope scope(workspace);
    return opx::full({2}, 1).span<const float>();
  }();
  const opx::WorkspaceScope scope(workspace);
  EXPECT_EQ(opx::full({200}, 9).at<float>({0}), 9);
  EXPECT_EQ(std::accumulate(first_cycle.begin(), first_cycle.end(), 0.0), 2);
}

TEST_P(Spans, AreNamedAsTheSourceOfANan) {
  const opx::ModeScope scope(Mode::any_panic);
  const Array x = opx::ones({2}, {.dtype = DType::f64});
  x.span<double>({"app.cpp", 7, "main"})[1] = nan;
  const std::string message = message_of<opx::Panic>([&] {
    opx::exp(x);
    opx::synchronize();
  });
  EXPECT_THAT(message, HasSubstr("written by the host, through span at app.cpp:7"));
}

TEST_P(Spans, RefuseAnotherDtypeOrLayout) {
  const Array x = opx::zeros({2, 3});
  EXPECT_REFUSED(opx::DTypeError, x.span<double>(), "span(f32[2, 3])", "f64", "astype");
  EXPECT_REFUSED(opx::ShapeError, x.transpose().span<float>(), "span(f32[3, 2])", "[1, 3]", "copy()");
  EXPECT_REFUSED(opx::ShapeError, x.select(1, 0).span<float>(), "contiguous");
  EXPECT_REFUSED(opx::ShapeError, x[0].flip().span<float>(), "contiguous");
  EXPECT_REFUSED(opx::ShapeError, x[0].broadcast_to({2, 3}).span<const float>(), "contiguous");
  EXPECT_REFUSED(opx::ScopeError, Array().span<float>(), "span");
  const float fixed[] = {1, 2};
  EXPECT_REFUSED(opx::ShapeError, opx::wrap(fixed, {2}).span<float>(), "read-only", "span<const T>");
}

}  // namespace
}  // namespace opx_test
