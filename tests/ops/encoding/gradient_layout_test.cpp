#include "support/checks.hpp"

namespace opx_test {
namespace {

/// Returns copies of x in C order, in F order, reversed, and with gaps.
std::vector<Array> gradient_in_each_layout(const Array& x) {
  std::vector<Array> all{opx::zeros({2, 3}), opx::zeros({3, 2}).transpose(),
                         opx::zeros({2, 3}).slice(1, {.step = -1}),
                         opx::zeros({6, 2}).slice(0, {.step = 2}).transpose()};
  for (const Array& each : all) each.assign(x);
  return all;
}

OPX_SUITE_ON_EACH_DEVICE(GradientPositions);

TEST_P(GradientPositions, CountRowMajorWhateverTheLayouts) {
  const Array x = opx::array<float>({0, 1.5, -1, 0, 0, 0.25}, {2, 3});
  for (const auto& [op, words] :
       {std::pair{"encode_threshold", Values{2, -3}}, {"encode_bitmap", {0x40006}}}) {
    for (const Array& source : gradient_in_each_layout(x)) {
      SCOPED_TRACE(op + to_string(source.strides()));
      const Array message = opx::execute(op, {source}, {{"threshold", 1}}).at(0);
      EXPECT_EQ(values_of(message.slice(0, {.start = 4})), words);
      EXPECT_EQ(values_of(source), (Values{0, 0.5, 0, 0, 0, 0.25}));
      for (const opx::Mode mode : {opx::Mode::disabled, opx::Mode::any_panic}) {
        const opx::ModeScope scope(mode);
        for (const Array& target : gradient_in_each_layout(opx::ones({2, 3})))
          EXPECT_EQ(values_of(opx::decode_gradient(message, target)), (Values{1, 2, 0, 1, 1, 1}));
      }
    }
  }
}

TEST_P(GradientPositions, IncludeOneThatQualifiesAlone) {
  const Array x = opx::array<float>({0, -2.5, 0});
  EXPECT_EQ(values_of(opx::compress(x, "THRESHOLD", {.threshold = 2})), (Values{0, -2, 0}));
  EXPECT_EQ(values_of(opx::decode_gradient(opx::encode_gradient(x, 2).message, opx::zeros({3}))),
            (Values{0, -2, 0}));
  EXPECT_EQ(values_of(x), (Values{0, -0.5, 0}));
}

}  // namespace
}  // namespace opx_test
