// These tests cover panic in the ops that tests/backends/panic_test.cpp lacks: those with three operands,
// summations, distances, softmax and complex numbers.

#include <optional>

#include "support/errors.hpp"
#include "support/sweep/sweep.hpp"
#include "support/targets.hpp"

namespace opx::test::panics {
namespace {

OPX_SUITE_ON(all_targets(), OpPanic, OnEachTarget);

constexpr std::int64_t length = 67;

struct Counts {
  std::int64_t nans = 0;
  std::int64_t infs = 0;

  bool operator==(const Counts&) const = default;
};

std::ostream& operator<<(std::ostream& stream, Counts counts) {
  return stream << counts.nans << " NaN, " << counts.infs << " Inf";
}

/// The second of three rows has a special value in each operand, at one position; the rest are `usual`.
struct Case {
  const char* op;
  std::vector<Value> usual;
  std::vector<Value> special;
  Counts any;
  Counts made;
  /// The text that the message must have about the value's origin.
  const char* words = "made by this op";
  Attributes attributes{};
  DType dtype = DType::f32;
};

std::optional<Panic> panic_of(Trial& trial, const std::vector<Array>& operands, const Attributes& attributes,
                              Mode mode, PanicOn on) {
  set_panic({.on = on});
  const ModeScope scope(mode);
  return thrown_by<Panic>([&] { trial.run(operands, attributes); });
}

Counts counts_of(const std::optional<Panic>& panic) {
  return panic ? Counts{panic->nan_count(), panic->inf_count()} : Counts{};
}

std::vector<Array> operands_of(Trial& trial, const Case& c, std::int64_t position) {
  std::vector<Array> operands;
  for (std::size_t place = 0; place < c.usual.size(); ++place) {
    const DType dtype = place == 0 && trial.op == "where" ? DType::boolean : c.dtype;
    Tensor operand{dtype, {3, length}, std::vector(3 * length, c.usual[place])};
    operand.values[length + position] = c.special[place];
    operands.push_back(trial.place(operand));
  }
  return operands;
}

/// `index` is that of the first bad element; a -1 in it stands for the special value's position.
void expect_panics(const std::vector<Case>& cases, const Shape& index, const Attributes& common = {}) {
  for (const Case& c : cases) {
    Attributes attributes = c.attributes;
    attributes.insert(common.begin(), common.end());
    for (const std::int64_t position : {0, 13, 40, 66}) {
      Trial trial(c.op, c.dtype, position == 13 ? Form::strided : Form::contiguous);
      SCOPED_TRACE(testing::Message() << c.op << " of " << c.dtype << ' ' << c.special.front() << ", "
                                      << c.special.back() << " at " << position);
      const std::vector<Array> operands = operands_of(trial, c, position);
      EXPECT_EQ(counts_of(panic_of(trial, operands, attributes, Mode::any_panic, PanicOn::new_values)),
                c.made);
      const std::optional<Panic> panic = panic_of(trial, operands, attributes, Mode::any_panic, PanicOn::any);
      EXPECT_EQ(counts_of(panic), c.any);
      if (!panic) continue;
      Shape first = index;
      std::replace(first.begin(), first.end(), std::int64_t{-1}, position);
      EXPECT_EQ(panic->op(), c.op);
      EXPECT_EQ(panic->index(), Dims(first));
      EXPECT_TRUE(says(panic->what(), c.words));
    }
  }
}

constexpr Real nan = not_a_number;
constexpr Real inf = infinity;

TEST_P(OpPanic, OpsOfThreeOperandsTellWhichOneItCameFrom) {
  expect_panics({{"affine", {1, 2, 3}, {nan, 2, 3}, {1, 0}, {}, "inherited: x already held a NaN"},
                 {"affine", {1, 2, 3}, {1, inf, 3}, {0, 1}, {}, "inherited: a already held an Inf"},
                 {"affine", {1, 2, 3}, {1, 2, nan}, {1, 0}, {}, "inherited: b already held a NaN"},
                 {"affine", {1, 2, 3}, {1, inf, -inf}, {1, 0}, {1, 0}, "x = 1 and a = inf and b = -inf"},
                 {"affine", {1, 2, 3}, {3e38, 2, 3}, {0, 1}, {0, 1}},
                 {"affine", {1, 2, 3}, {6e4, 2, 3}, {0, 1}, {0, 1}, "made by this op", {}, DType::f16},
                 {"clip", {1, 0, 3}, {1, 0, nan}, {1, 0}, {}, "inherited: high"},
                 {"clip", {1, 0, 3}, {inf, -inf, 3}, {}, {}},
                 {"where", {1, 2, 3}, {0, 2, nan}, {1, 0}, {}, "inherited: y"},
                 {"where", {1, 2, 3}, {1, inf, 3}, {0, 1}, {}, "inherited: x"},
                 {"where", {1, 2, 3}, {1, 2, nan}, {}, {}}},
                {1, -1});
}

TEST_P(OpPanic, OtherElementwiseOpsAreCheckedByWhatTheyWrite) {
  expect_panics({{"arcsin", {0.5}, {2}, {1, 0}, {1, 0}, "x = 2"},
                 {"cosh", {0.5}, {100}, {0, 1}, {0, 1}},
                 {"power", {2, 2}, {-2, 0.5}, {1, 0}, {1, 0}, "x = -2 and y = 0.5"},
                 {"arctan2", {2, 2}, {nan, 1}, {1, 0}, {}, "inherited: y"},
                 {"log_x", {2, 2}, {2, 1}, {0, 1}, {0, 1}, "base = 1"},
                 {"axpy", {2, 2}, {1e30, 1}, {0, 1}, {0, 1}, "made by this op", {{"alpha", 1e30}}},
                 {"softplus", {2}, {3e38}, {}, {}},
                 {"nan_to_num", {2}, {nan}, {}, {}},
                 {"replace_nans", {2, 2}, {nan, 1}, {}, {}},
                 {"safe_divide", {2, 2}, {1, 0}, {}, {}},
                 {"less", {2, 2}, {nan, inf}, {}, {}}},
                {1, -1});
}

TEST_P(OpPanic, SummationsAndDistancesTellMadeFromInherited) {
  expect_panics({{"entropy", {0.5}, {-1}, {1, 0}, {1, 0}},
                 {"entropy", {0.5}, {0}, {}, {}},
                 {"entropy", {0.5}, {nan}, {1, 0}, {}, "inherited: x"},
                 {"squared_norm", {0.5}, {1e30}, {0, 1}, {0, 1}},
                 {"asum", {0.5}, {-inf}, {0, 1}, {}, "inherited: x"},
                 {"nansum", {0.5}, {nan}, {}, {}},
                 {"nanmean", {0.5}, {inf}, {0, 1}, {}, "inherited: x"},
                 {"norm_p", {0.5}, {nan}, {1, 0}, {}, "inherited: x", {{"p", 3}}},
                 {"logsumexp", {0.5}, {3e38}, {}, {}},
                 {"logsumexp", {0.5}, {-inf}, {}, {}},
                 {"logsumexp", {0.5}, {inf}, {0, 1}, {}, "inherited: x"},
                 {"logsumexp", {0.5}, {nan}, {1, 0}, {}, "inherited: x"},
                 {"dot", {1, 2}, {1, nan}, {1, 0}, {}, "inherited: y"},
                 {"dot", {1, 2}, {inf, 0}, {1, 0}, {1, 0}},
                 {"dot", {1, 2}, {300, 300}, {0, 1}, {0, 1}, "made by this op", {}, DType::f16},
                 {"euclidean_distance", {1, 2}, {inf, 1}, {0, 1}, {}, "inherited: x"},
                 {"manhattan_distance", {1, 2}, {inf, inf}, {1, 0}, {1, 0}},
                 {"cosine_similarity", {1, 2}, {1, inf}, {1, 0}, {1, 0}},
                 {"hamming_distance", {1, 2}, {nan, inf}, {}, {}}},
                {1}, {{"axes", {1}}});
}

TEST_P(OpPanic, ASkippedNanDoesNotMakeAResultInherited) {
  constexpr float gap = std::numeric_limits<float>::quiet_NaN();
  set_panic({.on = PanicOn::new_values});
  const ModeScope scope(Mode::any_panic);
  for (const auto reduce : {nansum, nanmean}) {
    const auto panics = [&](float first, float second) {
      return !message_of<Panic>([&] {
                reduce(array<float>({gap, first, second}), {}, Site::here());
              }).empty();
    };
    EXPECT_EQ(panics(3e38F, 3e38F), reduce == nansum);
    EXPECT_TRUE(panics(HUGE_VALF, -HUGE_VALF));
    EXPECT_FALSE(panics(HUGE_VALF, 1));
    EXPECT_FALSE(panics(1, 2));
  }
}

TEST_P(OpPanic, AllPairsCountsEachPairThatMeetsTheValue) {
  expect_panics({{"euclidean_distance", {1, 2}, {nan, 2}, {3, 0}, {}, "inherited: x"}}, {1, 0},
                {{"all_pairs", true}});
  expect_panics({{"dot", {1, 2}, {1, inf}, {0, 3}, {}, "inherited: y"}}, {0, 1}, {{"all_pairs", true}});
}

TEST_P(OpPanic, SoftmaxInheritsANanThroughoutItsTadAndPassesAMask) {
  const Attributes rows{{"axes", {1}}};
  expect_panics({{"softmax", {1}, {nan}, {length, 0}, {}, "inherited: x"},
                 {"log_softmax", {1}, {nan}, {length, 0}, {}, "inherited: x"},
                 {"softmax", {1}, {inf}, {length, 0}, {length, 0}},
                 {"softmax", {1}, {-inf}, {}, {}},
                 {"softmax", {1}, {3e38}, {}, {}}},
                {1, 0}, rows);
  expect_panics({{"log_softmax", {1}, {-inf}, {0, 1}, {}, "inherited: x"}}, {1, -1}, rows);
}

TEST_P(OpPanic, BothPartsOfAComplexNumberAreChecked) {
  for (const DType dtype : complexes.members()) {
    const Real highest = format_of(part_of(dtype)).highest;
    const Value one(1, 1);
    std::vector<Case> cases{{"add", {one, one}, {{1, nan}, one}, {1, 0}, {}, "inherited: x"},
                            {"add", {one, one}, {one, {nan, nan}}, {1, 0}, {}, "inherited: y"},
                            {"add", {one, one}, {one, {1, -inf}}, {0, 1}, {}, "inherited: y"},
                            {"add", {one, one}, {{inf, nan}, one}, {1, 0}, {}, "inherited: x"},
                            {"add", {one, one}, {{1, highest}, {1, highest}}, {0, 1}, {0, 1}},
                            {"subtract", {one, one}, {{1, inf}, {1, inf}}, {1, 0}, {1, 0}},
                            {"divide", {one, one}, {one, 0}, {0, 1}, {0, 1}},
                            {"abs", {one}, {{highest, highest}}, {0, 1}, {0, 1}},
                            {"imag", {one}, {{1, nan}}, {1, 0}, {}, "inherited: x"},
                            {"real", {one}, {{1, nan}}, {}, {}}};
    for (Case& c : cases) c.dtype = dtype;
    expect_panics(cases, {1, -1});
    expect_panics({{"sum", {one}, {{1, nan}}, {1, 0}, {}, "inherited: x", {}, dtype},
                   {"mean", {one}, {{1, inf}}, {0, 1}, {}, "inherited: x", {}, dtype}},
                  {1}, {{"axes", {1}}});

    Trial trial("negative", dtype);
    const Array x = trial.place({dtype, {3}, {{nan, inf}, {1, inf}, {nan, 1}}});
    EXPECT_EQ(counts_of(panic_of(trial, {x}, {}, Mode::any_panic, PanicOn::any)), (Counts{2, 1}));
    EXPECT_EQ(counts_of(panic_of(trial, {x}, {}, Mode::nan_panic, PanicOn::any)), (Counts{2, 0}));
    EXPECT_EQ(counts_of(panic_of(trial, {x}, {}, Mode::inf_panic, PanicOn::any)), (Counts{0, 2}));
  }
  const Attributes narrow{{"dtype", DType::c64}};
  expect_panics({{"astype", {1}, {{1, 1e300}}, {0, 1}, {0, 1}, "made by this op", narrow, DType::c128},
                 {"astype", {1}, {{inf, nan}}, {}, {}, "", narrow, DType::c128}},
                {1, -1});
}

}  // namespace
}  // namespace opx::test::panics
