// The sweep checks every dtype and layout against a model. The words here are those of ND4J's format.

#include "support/checks.hpp"

namespace opx_test {
namespace {

using Words = std::vector<std::int32_t>;

constexpr std::int32_t bits_of_one = 0x3F800000;

Array example_gradient() { return opx::array<float>({0.5, -1.25, 0.25, 2.5, -0.75}); }

OPX_SUITE_ON_EACH_DEVICE(Gradient);

TEST_P(Gradient, HasTheWordsOfTheFormatsExamples) {
  const Array x = example_gradient();
  const opx::EncodedGradient entries = opx::encode_threshold(x, 1);
  EXPECT_EQ(entries.message.to_vector<std::int32_t>(), (Words{2, 5, bits_of_one, 0, -2, 4}));
  EXPECT_EQ(values_of(x), (Values{0.5, -0.25, 0.25, 1.5, -0.75}));

  const Array y = example_gradient();
  const opx::EncodedGradient bitmap = opx::encode_bitmap(y, 1);
  EXPECT_EQ(bitmap.message.to_vector<std::int32_t>(), (Words{5, 5, bits_of_one, 1, 0x12000A}));
  EXPECT_EQ(bitmap.count, 3);
  EXPECT_EQ(values_of(y), (Values{0.5, -0.25, 0.25, 1.5, -0.25}));

  for (const opx::Mode mode : {opx::Mode::disabled, opx::Mode::any_panic}) {
    const opx::ModeScope scope(mode);
    const Array total = opx::decode_gradient(entries.message, opx::ones({5}));
    EXPECT_EQ(values_of(opx::decode_gradient(bitmap.message, total)), (Values{1, -1, 1, 3, 0.5}));
  }
}

TEST_P(Gradient, LeavesOutWhatIsPastTheLimitOrAlone) {
  const Array x = example_gradient();
  EXPECT_EQ(opx::encode_threshold(x, 2).message.to_vector<std::int32_t>(), (Words{0, 5, 0x40000000, 0}));
  EXPECT_EQ(opx::encode_threshold(x, 1, {.limit = 1}).count, 1);
  EXPECT_EQ(values_of(x), (Values{0.5, -0.25, 0.25, 2.5, -0.75}));
}

TEST_P(Gradient, LosesNothingBetweenMessageAndResidual) {
  Random random(6);
  Values values(by_device(300'007, 5'007));
  for (double& value : values) value = random.real();
  for (const auto& [threshold, kind] : {std::pair{0.5, 1}, {63.0 / 64, 0}}) {
    const Array x = opx::array(values).astype(opx::DType::f32);
    const Array message = opx::encode_gradient(x, threshold).message;
    EXPECT_EQ(message.at<int>({3}), kind);
    EXPECT_NE(values_of(x), values);
    EXPECT_EQ(values_of(opx::decode_gradient(message, x)), values);
  }
}

TEST_P(Gradient, AddsAnEntryAsOftenAsItComes) {
  const Array message = opx::array(Words{4, 2, bits_of_one, 0, 1, 1, -2, 1});
  EXPECT_EQ(values_of(opx::decode_gradient(message, opx::zeros({2}))), (Values{3, -1}));
}

TEST_P(Gradient, RefusesADamagedMessageAndWritesNothing) {
  const Array target = opx::zeros({5});
  for (const Words& words :
       {Words{1, 5, bits_of_one}, Words{3, 5, bits_of_one, 0, 1, 2}, Words{-1, 5, bits_of_one, 0},
        Words{2, 5, bits_of_one, 0, 1, 6}, Words{2, 5, bits_of_one, 0, 1, 0},
        Words{2, 5, bits_of_one, 0, 1, INT32_MIN}, Words{2, 5, 0, 0, 1, 2}, Words{5, 5, bits_of_one, 1},
        Words{5, 5, bits_of_one, 2, 0}}) {
    EXPECT_REFUSED(opx::FormatError, opx::decode_gradient(opx::array(words), target), "the message");
  }
  EXPECT_REFUSED(opx::ShapeError, opx::decode_gradient(opx::array(Words{0, 6, bits_of_one, 0}), target),
                 "6 elements");
  EXPECT_EQ(values_of(target), Values(5, 0));
  for (const double threshold : {0.0, -1.0, nan, inf})
    EXPECT_REFUSED(opx::ConfigError, opx::encode_bitmap(target, threshold), "threshold");
}

TEST_P(Gradient, PanicsWhereDecodingOverflows) {
  const Array x = opx::array<float>({0, 3e38, 3e38});
  const Array message = opx::encode_threshold(x.copy(), 2e38).message;
  opx::set_mode(opx::Mode::any_panic);
  const opx::Panic panic = panic_of([&] { opx::decode_gradient(message, x); });
  EXPECT_EQ(panic.op(), "decode_gradient");
  EXPECT_EQ(panic.inf_count(), 2);
}

}  // namespace
}  // namespace opx_test
