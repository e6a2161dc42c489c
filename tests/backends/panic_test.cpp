#include <cfenv>
#include <cmath>
#include <numeric>
#include <optional>

#include "opx/opx.hpp"
#include "support/errors.hpp"
#include "support/sweep/random_calls.hpp"
#include "support/targets.hpp"

// `agrees` checks a panic's op, counts and index, and that the result was written to its end.

namespace opx::test {
namespace {

OPX_SUITE_ON_EACH_TARGET(KernelPanic);

// This length gives unrolled groups, then single vectors, then a tail, at every vector width.
constexpr std::int64_t rows = 7;
constexpr std::int64_t columns = 25;
constexpr std::int64_t length = rows * columns;

// A GPU and a sanitizer get a sample: both ends of a 16-byte pack, of a row, of a warp and of the tail.
Shape positions() {
  if (on_gpu() || sanitized()) return {0, 7, 24, 25, 32, 127, 128, 171, length - 1};
  Shape all(length);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

enum class Layout : std::uint8_t { contiguous, in_place, strided, transposed };
constexpr std::array layouts{Layout::contiguous, Layout::in_place, Layout::strided, Layout::transposed};

// Builds a call under `any_panic` whose operands hold only 1.
Call clean_call(const std::string& op, DType dtype, Layout layout) {
  const Values ones(length, 1);
  Shape strides{columns, 1};
  if (layout == Layout::strided) strides = {-2 * columns, -2};
  if (layout == Layout::transposed) strides = {1, rows};
  Call call{op, {view_of(dtype, ones, {rows, columns}, strides, 16)}};
  if (arity(op) == 2) call.inputs.push_back(view_of(dtype, ones, {rows, columns}, {}, 16));
  call.mode = Mode::any_panic;
  if (reduces(op)) return call;
  call.out = layout == Layout::in_place ? call.inputs[0]
                                        : allocate(result_dtype(call), {rows, columns},
                                                   layout == Layout::strided ? strides : Shape{}, 16);
  return call;
}

// Makes every element 1, but the one at `position`.
void plant(const View& view, std::int64_t position, Real value) {
  Values values(size_of(view.shape), 1);
  values[position] = value;
  view.write(values);
}

OpNames float_valued(OpNames list) {
  std::erase_if(list, [](const std::string& op) {
    return result_dtype({op, {View{DType::f32}}}) != DType::f32;
  });
  return list;
}

void expect_found_at_every_position(const Call& call) {
  for (const std::int64_t position : positions()) {
    const View& operand = call.inputs[position % call.inputs.size()];
    for (const View& input : call.inputs) plant(input, 0, 1);
    plant(operand, position, not_a_number);
    ASSERT_TRUE(agrees_and_panics(call)) << "NaN at " << position;
    // Some ops absorb an Inf, as tanh does, and the reference knows which.
    for (const View& input : call.inputs) plant(input, 0, 1);
    plant(operand, position, call.op.starts_with("min") ? -infinity : infinity);
    ASSERT_TRUE(agrees(call)) << "Inf at " << position;
  }
}

TEST_P(KernelPanic, ElementwiseOpsFindOneNanOrInfAtEveryPosition) {
  for (const std::string& op : float_valued(typical_elementwise_ops())) {
    for (const DType dtype : float_dtypes) {
      for (const Layout layout : layouts) expect_found_at_every_position(clean_call(op, dtype, layout));
    }
  }
}

TEST_P(KernelPanic, ReductionsFindOneNanOrInfAtEveryPosition) {
  for (const std::string& op : float_valued(typical_reductions())) {
    for (const DType dtype : float_dtypes) {
      Call call = clean_call(op, dtype, Layout::contiguous);
      expect_found_at_every_position(call);
      call.axes = Shape{0};
      expect_found_at_every_position(call);
      call = clean_call(op, dtype, Layout::strided);
      call.axes = Shape{1};
      call.keep_dims = true;
      call.out = allocate(dtype, {rows, 1}, {-3, 1});
      expect_found_at_every_position(call);
    }
  }
}

struct OpInputs {
  const char* op;
  Values operands;
};

// From these operands an op makes a NaN or an Inf of its own. In 16 bits, most overflow only on narrowing.
std::vector<OpInputs> non_finite_makers(DType dtype) {
  const Real most = format_of(dtype).highest;
  const Real half_step = ulp(dtype, most) / 2;
  return {{"sqrt", {-1}},
          {"log", {-1}},
          {"log", {0}},
          {"exp", {std::log(most) + 1}},
          {"add", {most, half_step}},
          {"subtract", {infinity, infinity}},
          {"subtract", {-most, half_step}},
          {"multiply", {0, infinity}},
          {"multiply", {most, 2}},
          {"divide", {0, 0}},
          {"divide", {-1, 0}}};
}

TEST_P(KernelPanic, AValueThatTheOpMakesIsNewAtEveryPosition) {
  for (const DType dtype : float_dtypes) {
    for (const OpInputs& example : non_finite_makers(dtype)) {
      for (const Layout layout : {Layout::in_place, Layout::transposed}) {
        Call call = clean_call(example.op, dtype, layout);
        call.panic_on = PanicOn::new_values;
        for (const std::int64_t position : positions()) {
          for (std::size_t k = 0; k < call.inputs.size(); ++k)
            plant(call.inputs[k], position, example.operands[k]);
          ASSERT_TRUE(agrees_and_panics(call)) << "at " << position;
        }
      }
    }
  }
}

TEST_P(KernelPanic, NumbersOnEitherSideAreCheckedAtEveryPosition) {
  for (const DType dtype : float_dtypes) {
    for (const OpInputs& example : non_finite_makers(dtype)) {
      if (example.operands.size() != 2) continue;
      for (const bool first : {true, false}) {
        Call call = clean_call(example.op, dtype, Layout::in_place);
        call.inputs.pop_back();
        call.number = NumberOperand{example.operands[first ? 0 : 1], first};
        call.panic_on = PanicOn::new_values;
        for (const std::int64_t position : positions()) {
          plant(call.inputs[0], position, example.operands[first ? 1 : 0]);
          ASSERT_TRUE(agrees_and_panics(call)) << "at " << position;
        }
      }
    }
  }
}

TEST_P(KernelPanic, InheritedValuesPassWhenOnlyNewOnesAreWatched) {
  for (const std::string& op : float_valued(typical_ops())) {
    for (const DType dtype : float_dtypes) {
      for (const Layout layout : layouts) {
        Call call = clean_call(op, dtype, layout);
        call.panic_on = PanicOn::new_values;
        plant(call.inputs[0], length - 2, not_a_number);
        ASSERT_TRUE(agrees_without_panic(call));
        plant(call.inputs[0], 40, infinity);
        // A variance takes the Inf from its mean, and so makes a NaN.
        ASSERT_TRUE(takes_ddof(op) ? agrees_and_panics(call) : agrees_without_panic(call));
      }
    }
  }
}

TEST_P(KernelPanic, RandomCallsCountExactlyWhatTheModeWatches) {
  for (const std::string& op : typical_ops()) {
    for_all(op, 600, [&](Random& random) {
      cuda::set_sync(!random.coin());  // A late panic must be the same.
      const DType dtype = random.one_in(5) ? random.pick(integer_dtypes) : random.pick(float_dtypes);
      Call call = random_call(random, op, dtype, random_budget(random, 1800));
      call.mode = random.pick({Mode::nan_panic, Mode::inf_panic, Mode::any_panic});
      call.panic_on = random.pick({PanicOn::any, PanicOn::new_values});
      EXPECT_TRUE(agrees(call));
    });
  }
}

// The lanes past the end of a tail hold zeros or stale data, of which log and divide would make an Inf.
TEST_P(KernelPanic, CleanDataNeverPanicsAtAnyLength) {
  Random random;
  for (const std::string& op : typical_ops()) {
    for (const DType dtype : float_dtypes) {
      for (std::int64_t size = 2; size < 70; size += by_device(1, 5)) {
        std::vector<View> inputs(arity(op));
        for (View& input : inputs) {
          const Values values =
              random_values(random, dtype, size, op == "prod" ? Data::factors : Data::positive);
          input = view_of(dtype, values, {size}, {random.pick({1, 1, 2})}, 16);
        }
        Call call{op, inputs};
        call.mode = Mode::any_panic;
        call.out = allocate(result_dtype(call), result_shape(call), {}, 16);
        ASSERT_TRUE(agrees_without_panic(call));
      }
    }
  }
}

// A check that adds or multiplies results together would overflow on these.
TEST_P(KernelPanic, TheLargestFiniteValuesNeverPanic) {
  for (const DType dtype : float_dtypes) {
    const Real most = format_of(dtype).highest;
    const Real below_overflow = std::log(most) - ulp(dtype, std::log(most));
    const std::vector<OpInputs> clean{{"abs", {-most}},
                                      {"negative", {most}},
                                      {"sqrt", {most}},
                                      {"log", {most}},
                                      {"log", {ulp(dtype, 0)}},
                                      {"exp", {below_overflow}},
                                      {"exp", {-most}},
                                      {"tanh", {most}},
                                      {"sigmoid", {-most}},
                                      {"sigmoid", {most}},
                                      {"add", {most, ulp(dtype, most) / 4}},
                                      {"subtract", {-most, 1}},
                                      {"multiply", {most, -1}},
                                      {"divide", {most, 1}},
                                      {"maximum", {most, -most}},
                                      {"minimum", {most, -most}},
                                      {"max", {most}},
                                      {"min", {-most}},
                                      {"norm_max", {-most}},
                                      {"norm2", {most / 14}}};
    for (const OpInputs& example : clean) {
      for (const Layout layout : layouts) {
        const Call call = clean_call(example.op, dtype, layout);
        for (std::size_t k = 0; k < call.inputs.size(); ++k)
          call.inputs[k].write(Values(length, example.operands[k]));
        ASSERT_TRUE(agrees_without_panic(call));
      }
    }
  }
}

TEST_P(KernelPanic, ATotalIsCheckedInItsOwnDType) {
  Call call{"sum", {vector_of(DType::f16, {60000, 60000})}};
  call.mode = Mode::inf_panic;
  call.panic_on = PanicOn::new_values;
  EXPECT_TRUE(agrees_and_panics(call));
  call.dtype = DType::f32;
  EXPECT_TRUE(agrees_without_panic(call));
}

TEST_P(KernelPanic, TheMeanOfNothingIsANewNan) {
  for (const DType dtype : all_dtypes) {
    EXPECT_TRUE(agrees_and_panics({.op = "mean",
                                   .inputs = {allocate(dtype, {0, 3})},
                                   .axes = Shape{0},
                                   .mode = Mode::nan_panic,
                                   .panic_on = PanicOn::new_values}));
  }
}

TEST_P(KernelPanic, ThreadsAgreeOnTheCountsAndTheFirstIndex) {
  Random random;
  const Shape shape{523, 601};
  Values values = random_values(random, DType::f32, size_of(shape), Data::positive);
  for (int i = 0; i < 30; ++i)
    values[random.below(size_of(shape))] = random.pick({-1.0L, 0.0L, not_a_number});
  for (const Shape& strides : {Shape{601, 1}, Shape{1, 523}, Shape{-601, -1}}) {
    for (const int count : {1, 7}) {
      set_threads(count);
      const View x = view_of(DType::f32, values, shape, strides);
      Call call{.op = "sum", .inputs = {x}, .axes = Shape{count == 1 ? 1 : 0}, .mode = Mode::any_panic};
      EXPECT_TRUE(agrees_and_panics(call));
      call = {.op = "log", .inputs = {x}, .out = x, .mode = Mode::any_panic};
      call.panic_on = count == 1 ? PanicOn::any : PanicOn::new_values;
      EXPECT_TRUE(agrees_and_panics(call));
    }
  }
}

TEST_P(KernelPanic, ACastPanicsForAnInfThatItMakesAtEveryPosition) {
  const ModeScope scope(Mode::any_panic);
  for (const DType from : all_dtypes) {
    for (const DType to : float_dtypes) {
      if (!std::isinf(round_to(to, format_of(from).highest))) continue;
      for (const Shape& strides : {Shape{columns, 1}, Shape{2, 2 * rows}}) {
        const View x = allocate(from, {rows, columns}, strides);
        for (const std::int64_t position : positions()) {
          plant(x, position, format_of(from).highest);
          const std::optional<Panic> panic = thrown_by<Panic>([&] { return x.array().astype(to); });
          ASSERT_TRUE(panic && panic->inf_count() == 1 && panic->nan_count() == 0 &&
                      panic->index() == Dims(index_of(position, x.shape)))
              << x.text() << " to " << to << " at " << position << ": "
              << (panic ? panic->what() : "no panic");
        }
      }
    }
  }
}

TEST_P(KernelPanic, CopiesAndCastsToFloatsPassOnWhatTheyAreGiven) {
  const ModeScope scope(Mode::any_panic);
  Values values;
  for (int i = 0; i < 33; ++i) values.insert(values.end(), {not_a_number, infinity, -infinity, 1});
  for (const DType from : float_dtypes) {
    const Array x = view_of(from, values, {12, 11}).array();
    for (const DType to : float_dtypes) EXPECT_TRUE(holds(x.astype(to), to, values));
    for (const DType to : integer_dtypes) EXPECT_THROW(values_of(x.astype(to)), Panic);
    EXPECT_TRUE(holds(x.copy(), from, values));
    EXPECT_TRUE(holds(x.copy(Order::f).reshape({-1}), from, values));
    const Array target = allocate(from, {12, 11}, {-1, 13}).array();
    target.assign(x);
    EXPECT_TRUE(holds(target, from, values));
  }
  // Reads never panic, even for an Inf that they make.
  EXPECT_EQ(array<double>({1e300}).item<float>(), infinity);
  EXPECT_EQ(array<double>({1e300}).to_vector<float>().at(0), infinity);
}

TEST_P(KernelPanic, IntegersEmptyArraysAndRaisedFlagsDoNotPanic) {
  const ModeScope scope(Mode::any_panic);
  EXPECT_TRUE(holds(array<std::int32_t>({2143289344, 2139095040}) + 0, DType::i32, {2143289344, 2139095040}));
  EXPECT_TRUE(holds(opx::exp(allocate(DType::f32, {0}).array()), DType::f32, {}));
  std::feraiseexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO);
  EXPECT_TRUE(holds(sum(array<float>({1, 2}) + 1), DType::f32, {5}));
  std::feclearexcept(FE_ALL_EXCEPT);
}

TEST_P(KernelPanic, TheOpsOwnFunctionIsCheckedToo) {
  const ModeScope scope(Mode::nan_panic);
  const Array x = array<float>({4, -1, 9, -2});
  for (const Array& out : {Array(), zeros_like(x), x}) {
    const Panic panic = opx_test::panic_of([&] { opx::log(x, {.out = out}); });
    EXPECT_EQ(panic.op(), "log");
    EXPECT_EQ(std::tuple(panic.nan_count(), panic.inf_count(), panic.index()), std::tuple(2, 0, Dims{1}));
    if (!out.has_value()) continue;
    EXPECT_FLOAT_EQ(out.at<float>({0}), std::log(4.0F));
    EXPECT_FLOAT_EQ(out.at<float>({2}), std::log(9.0F));
    EXPECT_TRUE(holds(out.slice(0, {.start = 1, .step = 2}), DType::f32, {not_a_number, not_a_number}));
  }
}

}  // namespace
}  // namespace opx::test
