// These tests cover what the sweep's small operands can't: long axes, several threads, overlap and refusals.

#include "ops/elementwise/formulas.hpp"
#include "ops/reduce/formulas.hpp"
#include "support/targets.hpp"

namespace opx::test::extents {
namespace {

using reduction::Needs;

// One CPU target is enough, since all of them share the drivers that are tested here.
OPX_SUITE_ON((std::vector{cpu_targets().front(), cuda_target}), Extents, SweepOnEachTarget);

void expect_same_bits_on_any_threads(const std::string& op, const std::vector<Array>& operands,
                                     const Attributes& attributes) {
  EXPECT_TRUE(bits_ignore_threads([&] { return execute(op, operands, attributes).at(0); })) << op;
}

TEST_P(Extents, ReductionsAreRightAcrossBlocks) {
  set_threads(3);
  for (const reduction::Formula& formula : reduction::all_formulas()) {
    if (formula.data == reduction::Data::factors) continue;  // A long product leaves the range.
    for (const DType dtype : {DType::f32, DType::c64}) {
      if (!formula.takes.has(dtype)) continue;
      Trial trial(formula.op, dtype);
      std::vector<Tensor> operands(formula.needs == Needs::second_operand ? 2 : 1);
      for (Tensor& operand : operands) operand = draw(trial, formula, {3, 9001});
      check_on(trial, formula, operands);
      for (Tensor& operand : operands) operand.shape = {9001, 3};
      check_on(trial, formula, operands, {.axes = Shape{0}});
    }
  }
}

TEST_P(Extents, SoftmaxIsRightAcrossBlocks) {
  for (const char* op : {"softmax", "log_softmax"}) {
    Trial trial(op, DType::f32);
    for (const Shape& shape : {Shape{2, 9001}, Shape{3001, 3}, Shape{67, 131}, Shape{1, 17001}}) {
      const Tensor x = trial.draw(shape, {-30, 30});
      for (const std::int64_t axis : {0, 1}) reduction::check_softmax_on(trial, x, {.axes = Shape{axis}});
    }
  }
}

OPX_SUITE_ON(std::vector{cpu_targets().front()}, ExtentsOnThreads, OnEachTarget);

TEST_P(ExtentsOnThreads, BitsIgnoreTheThreadCount) {
  std::vector<float> values(600'003);
  Random random;
  for (float& value : values) value = static_cast<float>(random.between(1, 1'000'000)) * 0x1p-20F;
  const Array x = array(values).reshape({-1, 3});
  const Array y = x.slice(0, {.step = -1});
  for (const Axes& axes : {Axes(), Axes{0}}) {
    for (const reduction::Formula& formula : reduction::all_formulas()) {
      Attributes attributes{{"axes", axes}};
      if (formula.option != nullptr) attributes[formula.option] = formula.option_values[0];
      if (formula.needs == Needs::condition) attributes["condition"] = cond::less(0.001);
      expect_same_bits_on_any_threads(
          formula.op, formula.needs == Needs::second_operand ? std::vector{x, y} : std::vector{x},
          attributes);
    }
    for (const char* op : {"softmax", "log_softmax"})
      expect_same_bits_on_any_threads(op, {x}, {{"axes", axes}});
    expect_same_bits_on_any_threads("sum", {x.astype(DType::c64) * std::complex<float>(1, 3)},
                                    {{"axes", axes}});
  }
  for (const char* op : {"sin", "erfc", "mish"}) expect_same_bits_on_any_threads(op, {x * 30}, {});
  expect_same_bits_on_any_threads("affine", {x, y, x}, {});
}

TEST_P(Extents, PositionsAreFoundInAnyBlock) {
  set_threads(7);
  const std::int64_t size = by_device(1'000'003, 70'001);
  for (const auto& [first, last] :
       {std::pair{size / 3, size - 1}, {0, size / 2}, {4095, 4096}, {size - 1, size - 1}}) {
    std::vector<float> values(size, 2);
    values[last] = 1;
    values[first] = -1;
    const Array x = array(values);
    const Condition small = cond::abs_less(2);
    EXPECT_EQ(first_index(x, small).item<std::int64_t>(), first);
    EXPECT_EQ(last_index(x, small).item<std::int64_t>(), last);
    EXPECT_EQ(argamin(x).item<std::int64_t>(), first);
    EXPECT_EQ(argamax(1 / x).item<std::int64_t>(), first);
    EXPECT_TRUE(any(x, small).item<bool>());
    EXPECT_FALSE(all(x, !small).item<bool>());
    EXPECT_EQ(last_index(x, cond::nan()).item<std::int64_t>(), -1);
    EXPECT_EQ(first_index(x, cond::nan()).item<std::int64_t>(), -1);
  }
}

TEST_P(Extents, AnOutThatOverlapsAnyOperandActsAsIfTheyWereCopied) {
  struct Case {
    const char* op;
    int operands;
    DType dtype = DType::f32;
    Attributes attributes{};
  };
  const Attributes rows{{"axes", {1}}};
  const Attributes positive{{"condition", cond::greater(0)}};
  for (const Case& c : std::vector<Case>{{"affine", 3},
                                         {"clip", 3, DType::i16},
                                         {"where", 3, DType::boolean},
                                         {"less", 2, DType::boolean},
                                         {"multiply", 2, DType::c64},
                                         {"conj", 1, DType::c128},
                                         {"softmax", 1, DType::f32, rows},
                                         {"log_softmax", 1, DType::f16, rows},
                                         {"replace_where", 2, DType::f32, positive},
                                         {"assign_if", 2, DType::f32, positive},
                                         {"dot", 2, DType::f32, {{"all_pairs", true}}}}) {
    constexpr std::int64_t side = 70;
    Trial trial(c.op, c.dtype);
    const Tensor start = trial.draw({side + 1, side});
    const Array other = trial.place(trial.draw({side, side}));
    for (int place = 0; place < c.operands; ++place) {
      for (int way = 0; way < 3; ++way) {
        const Array memory = trial.place_out(start);
        const Array out = memory.slice(0, {.start = 1});
        std::vector<Array> operands(c.operands, other);
        const Array overlapping = std::array{out, out.transpose(), memory.slice(0, {.stop = -1})}[way];
        Attributes attributes = c.attributes;
        attributes["out"] = trial.place_out(c.dtype, {side, side});
        operands[place] = overlapping.copy(overlapping.order());
        const Tensor wanted = read(trial.run(operands, attributes).at(0));
        attributes["out"] = out;
        operands[place] = overlapping;
        trial.note = "operand " + std::to_string(place) + ", way " + std::to_string(way);
        trial.expect(trial.run(operands, attributes).at(0), wanted, {.signed_zeros = true});
      }
    }
  }
}

TEST_P(Extents, AReductionMayWriteIntoItsOwnOperand) {
  for (const char* op : {"logsumexp", "nanmean", "cosine_distance"}) {
    const reduction::Formula& formula = reduction::formula_of(op);
    Trial trial(op, DType::f64);
    const std::vector<Tensor> values{trial.draw({40, 40}), trial.draw({40, 40})};
    const std::size_t count = formula.needs == Needs::second_operand ? 2 : 1;
    const Tensor wanted =
        read(check_on(trial, formula, {values.begin(), values.begin() + count}, {.axes = Shape{1}}));
    std::vector<Array> operands{trial.place_out(values[0]), trial.place_out(values[1])};
    operands.resize(count);
    const Array last_row = operands.back().tad(39, {1});
    trial.expect(trial.run(operands, {{"axes", {1}}, {"out", last_row}}).at(0), wanted);
  }
}

TEST_P(Extents, ABadIntegerAnywhereInYIsRefusedWithNothingWritten) {
  for (const elementwise::Formula& formula : elementwise::all_formulas()) {
    if (formula.needs != elementwise::Needs::divisor && formula.needs != elementwise::Needs::exponent)
      continue;
    const int bad = formula.needs == elementwise::Needs::divisor ? 0 : -1;
    for (const DType dtype : {DType::i8, DType::i64}) {
      Trial trial(formula.op, dtype);
      Tensor y = trial.draw({4100}, {1, 9});
      // x is placed as a read-only operand, so the trial fails if it is written.
      const Array x = trial.place(y);
      y.values[4099] = bad;
      EXPECT_THROW(trial.run({x, trial.place(y)}, {{"out", x}}), ArithmeticError) << formula.op;
      EXPECT_THROW(trial.run({x}, {{"y", bad}, {"out", x}}), ArithmeticError) << formula.op;
    }
  }
}

TEST_P(Extents, OperandsThatDoNotGoTogetherAreRefused) {
  const Array x = ones({2, 3}, {.dtype = DType::f32});
  const Array wide = x.astype(DType::f64);
  const Array longer = ones({2, 4}, {.dtype = DType::f32});
  EXPECT_THROW(clip(x, x, wide), DTypeError);
  EXPECT_THROW(where(x > 0, x, wide), DTypeError);
  EXPECT_THROW(dot(x, wide), DTypeError);
  EXPECT_THROW(add(x.astype(DType::c64), x), DTypeError);
  EXPECT_THROW(add(x, std::complex<float>(1, 2)), DTypeError);
  EXPECT_THROW(less(x, x, {.out = x}), DTypeError);
  EXPECT_THROW(opx::abs(x.astype(DType::c64), {.out = x.astype(DType::c64)}), DTypeError);
  EXPECT_THROW(sum(x.astype(DType::c64), {.dtype = DType::f64}), DTypeError);
  EXPECT_THROW(dot(wide, wide, {.dtype = DType::f32}), DTypeError);
  EXPECT_THROW(axpy(x.astype(DType::i32), 1, {.alpha = 0.5}), DTypeError);
  EXPECT_THROW(clip(x, x, longer), ShapeError);
  EXPECT_THROW(where(longer > 0, x, 1), ShapeError);
  EXPECT_THROW(dot(x, longer), ShapeError);
  EXPECT_THROW(dot(x, longer, {.all_pairs = true}), ShapeError);
  EXPECT_THROW(softmax(x, {.axes = {2}}), ShapeError);
  EXPECT_THROW(replace_where(x.tad(0, {1}), cond::nan(), x), ShapeError);
  EXPECT_THROW(affine(1, 2, 3), Error);
  for (const double p : {0.0, -1.0, HUGE_VAL, double{NAN}}) EXPECT_THROW(norm_p(x, p), Error) << p;
}

}  // namespace
}  // namespace opx::test::extents
