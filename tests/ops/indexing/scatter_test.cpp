#include <cmath>

#include "support/checks.hpp"
#include "support/profile.hpp"
#include "support/sweep/movement_support.hpp"

namespace opx::test::movement {
namespace {

OPX_SUITE_ON(each_device(), Scattering, OnEachTarget);

/// Adds the values to element 1 of a target, in shapes that lead to each of the CPU's methods: rows, sums for
/// all elements, adding in place with and without a copy, and groups of equal indices. Calls `expect(add,
/// element)` for each.
void scatter_by_each_method(DType dtype, double old, const Doubles& values,
                            const std::function<void(const std::function<void()>&, const Array&)>& expect) {
  for (const auto& [shape, zeros_after] :
       {std::pair{Shape{2, 41}, 0}, {{2, 1}, 2}, {{30, 1}, 20}, {{5000, 1}, 0}, {{5000, 1}, 100}}) {
    SCOPED_TRACE(testing::Message() << dtype << Dims(shape) << " with zeros: " << zeros_after);
    Doubles all = values;
    all.resize(values.size() + zeros_after, -0.0);
    Doubles start(size_of(shape));
    std::fill_n(start.begin() + shape[1], shape[1], old);
    const ModeScope unwatched(Mode::disabled);
    const Array target = f64(start).reshape(shape).astype(dtype);
    const Array terms = f64(all).reshape({-1, 1}).astype(dtype);
    const Array indices = i64(Integers(all.size(), 1));
    const auto add = [&] {
      scatter_add(target, indices, terms, {.axis = 0});
      synchronize();
    };
    expect(add, target[1][0]);
  }
}

TEST_P(Scattering, TheFunctionsGiveNumPysValues) {
  const Array x = f32({10, 30, 20, 60, 40, 50}).reshape({2, 3});
  const Array places = i64({1, -1, 0, 0}).reshape({2, 2});
  EXPECT_EQ(doubles(take_along_axis(x, places)), (Doubles{30, 20, 60, 60}));
  put_along_axis(x, places, f32({1, 2}));
  EXPECT_EQ(doubles(x), (Doubles{10, 1, 2, 2, 40, 50}));
  put_along_axis(x, i64({1}).reshape({1, 1}), 0, {.axis = 0});
  scatter_add(x.transpose(), places, 1);
  EXPECT_EQ(doubles(x), (Doubles{12, 1, 2, 1, 0, 1}));
  execute("scatter_add", {x, i64({1, 1})}, {{"values", 0.5}, {"axis", -2}});
  EXPECT_EQ(doubles(x), (Doubles{12, 1, 2, 2, 1, 2}));
}

TEST_P(Scattering, MatchesPlainLoopsInAnyShapeAndLayout) {
  set_threads(3);
  for_all("scatter", by_device(120, 20), [](Random& random) {
    const DType dtype = random.pick({DType::f32, DType::f64, DType::bf16, DType::i16});
    const std::int64_t width = random.pick({1, 3, 9, 1030});
    const std::int64_t extent = random.pick({1, 7, width < 9 ? 1500 : 20});
    const std::int64_t count = random.between(1, width < 1000 ? 600 : 12);
    const auto reach = static_cast<Real>(std::min<std::int64_t>(extent, random.pick({1, 2000})));
    Trial adding("scatter_add", dtype, random);
    check_scatter_add(adding, adding.draw({2, extent, width}),
                      adding.draw(DType::i32, {count}, {-reach, reach - 1}), adding.draw({2, count, width}),
                      1);
    Trial putting("put_along_axis", dtype, random);
    check_put_along_axis(putting, putting.draw({2, extent, width}),
                         putting.draw(DType::i64, {2, count, random.coin() ? 1 : width}, {-reach, reach - 1}),
                         putting.draw({2, count, width}), 1);
  });
}

TEST_P(Scattering, AddsToTargetsThatOutgrowTheCache) {
  if (on_gpu()) GTEST_SKIP() << "Only the CPU has a method for them.";
  constexpr std::int64_t extent = 140'000;
  for (const std::int64_t count : {1001, 90'001, 150'001}) {
    Integers places(count);
    Doubles values(count);
    Doubles wanted(extent, 1);
    for (std::int64_t i = 0; i < count; ++i) {
      places[i] = i * 7919 % (2 * extent) - extent;
      wanted[(places[i] + extent) % extent] += values[i] = static_cast<double>(i % 9);
    }
    for (const DType dtype : {DType::f32, DType::f64, DType::i32}) {
      const Array target = ones({extent}, {.dtype = dtype});
      const Array terms = f64(values).astype(dtype);
      EXPECT_TRUE(doubles(scatter_add(target, i64(places), terms)) == wanted) << dtype << count;
      Integers bad = places;
      bad[count / 2] = std::numeric_limits<std::int64_t>::max();
      EXPECT_THROW(scatter_add(target, i64(bad), terms), ShapeError);
      EXPECT_TRUE(doubles(target) == wanted) << dtype << count;
    }
  }
}

TEST_P(Scattering, StaysAccurateWhenManyValuesMeet) {
  const std::int64_t count = by_device(1 << 18, 1 << 12);
  const Array indices = zeros({count}, {.dtype = DType::i64});
  for (const DType dtype : float_dtypes) {
    const Array tenth = full({}, 0.1, {.dtype = dtype});
    for (const Dims& shape : {Dims{1}, Dims{2 * count}, Dims{20 * count}, Dims{1, 8}}) {
      if (on_gpu() && shape[0] > 2 * count) continue;
      const Array target = scatter_add(zeros(shape, {.dtype = dtype}), indices, tenth, {.axis = 0});
      const double wanted = tenth.item<double>() * static_cast<double>(count);
      EXPECT_NEAR(doubles(target[0]).at(0), wanted, wanted * finfo(dtype).eps) << dtype << shape;
    }
  }
  // A number is added as an f32, so it isn't first rounded to 16 bits.
  const Array half = scatter_add(zeros({1}, {.dtype = DType::bf16}), i64(Integers(257)), 1 + 0x1p-9);
  EXPECT_EQ(doubles(half), Doubles{258});
}

TEST_P(Scattering, KeepsTheRangeAndSignedZeros) {
  for (const DType dtype : float_dtypes) {
    const double most = finfo(dtype).max;
    const double least = finfo(dtype).smallest_normal * finfo(dtype).eps;
    const auto expect_total = [&](double old, const Doubles& values, double wanted) {
      scatter_by_each_method(dtype, old, values, [&](const std::function<void()>& add, const Array& element) {
        add();
        EXPECT_TRUE(holds(element, dtype, {wanted}));
      });
    };
    expect_total(most, {most, -most, -most, -most}, -most);
    expect_total(least, {least, least}, 3 * least);
    expect_total(-0.0, {-0.0}, -0.0);
    expect_total(-inf, {most, most}, -inf);
  }
}

TEST_P(Scattering, APanicSaysWhetherTheValueWasMadeOrInherited) {
  const auto expect_panic = [](double old, const Doubles& values, const char* words) {
    scatter_by_each_method(
        DType::f32, old, values, [&](const std::function<void()>& add, const Array& element) {
          const std::string panic = panic_of(PanicOn::any, add);
          EXPECT_TRUE(says(panic, "Inf from [1, 0]") && says(panic, "scatter_add(") && says(panic, words))
              << panic;
          EXPECT_FALSE(std::isfinite(element.item<double>()));
        });
  };
  expect_panic(3e38, {1, 3e38}, "overflow of f32");
  expect_panic(1, {inf, 2, -inf}, "inf - inf");
  expect_panic(1, {2, nan, inf}, "inherited: values already held a NaN");
  expect_panic(-inf, {2}, "inherited: target already held an Inf");
  EXPECT_TRUE(says(panic_of(PanicOn::any, [] { doubles(scatter_add(f32({1}), i64({0}), 1e300)); }),
                   "made by this op"));
}

TEST_P(Scattering, ElementsThatGetNoValueKeepTheirHistory) {
  const auto panic_after = [](const std::function<Array()>& make, double value) {
    return panic_of(PanicOn::unintended, [&] { doubles(scatter_add(make(), i64({1, 1}), value) + 1); });
  };
  const auto masked = [] { return pad(ones({1}), {1, 0}, {.value = -inf}); };
  const auto with_data = [] { return array<float>({-HUGE_VALF, 1}); };
  EXPECT_EQ(panic_after(masked, 1), "none");
  EXPECT_EQ(panic_after([] { return ones({2}); }, -inf), "none");
  EXPECT_TRUE(says(panic_after(with_data, 1), "add(f32[2], 1)"));
  EXPECT_TRUE(says(panic_after(with_data, 1), "came in by array"));
  EXPECT_NE(panic_after(with_data, -inf), "none");
}

TEST_P(Scattering, ADumpReplays) {
  const std::filesystem::path root = opx_test::new_folder();
  set_panic({.dump = root});
  const ModeScope watched(Mode::any_panic);
  const Array target = f32({1, 2, 3e38, 4}).reshape({2, 2});
  EXPECT_THROW(doubles(scatter_add(target, i64({0}), 1e38, {.axis = 1})), Panic);
  const Replay again = replay(*std::filesystem::directory_iterator(root));
  std::filesystem::remove_all(root);
  ASSERT_TRUE(again.panic);
  EXPECT_EQ(again.panic->index(), (Dims{1, 0}));
  EXPECT_EQ(again.overwritten, std::vector<std::string>{"target"});
}

TEST_P(Scattering, OperandsMayOverlapTheTarget) {
  const Array x = i64({1, 2, 3, 0});
  EXPECT_EQ(doubles(put_along_axis(x, x, x.flip())), (Doubles{1, 0, 3, 2}));
  EXPECT_EQ(doubles(take_along_axis(x.flip(), x, {.out = x})), (Doubles{3, 2, 1, 0}));
  EXPECT_EQ(doubles(scatter_add(x, x, x)), (Doubles{3, 3, 3, 3}));
}

TEST_P(Scattering, ABadIndexIsRefusedWithNothingWritten) {
  for (const DType dtype : {DType::f32, DType::f16, DType::i32}) {
    for (const Dims& shape : {Dims{3, 2}, Dims{3, 9}, Dims{9000, 2}}) {
      const Array target = zeros(shape, {.dtype = dtype});
      for (const std::int64_t bad : {shape[0], -shape[0] - 1, INT64_MIN}) {
        Integers places(300, 2);
        places[299] = bad;
        const std::string words = " is " + std::to_string(bad) + ", but axis 0 of target has";
        EXPECT_THROW_SAYING(ShapeError, scatter_add(target, i64(places), 1, {.axis = 0}), "[299]" + words);
        EXPECT_THROW_SAYING(ShapeError, put_along_axis(target, i64(places).reshape({-1, 1}), 1, {.axis = 0}),
                            "[299, 0]" + words);
      }
      EXPECT_EQ(doubles(target), Doubles(target.size()));
    }
  }
  const Array x = f32({1, 2, 3});
  const Array first = i64({0});
  EXPECT_THROW_SAYING(ShapeError, scatter_add(x, i64({-1}).astype(DType::u64), 1), "18446744073709551615");
  EXPECT_THROW_SAYING(ShapeError, scatter_add(f32({}), first, 1), "or put into it");
  EXPECT_THROW_SAYING(ShapeError, scatter_add(x, first, x), "values doesn't broadcast to [1]");
  EXPECT_THROW_SAYING(ShapeError, scatter_add(x.broadcast_to({2, 3}), first, 1), "target overlaps itself");
  EXPECT_THROW_SAYING(DTypeError, scatter_add(x, first, f64({1})), "values is f64");
  EXPECT_THROW_SAYING(DTypeError, execute("scatter_add", {first, x}, {{"target", 1}}), "target is a number");
  EXPECT_THROW_SAYING(ShapeError, take_along_axis(x, i64({3})), "axis 0 of x has 3");
  EXPECT_THROW_SAYING(ShapeError, take_along_axis(x.reshape({3, 1}), first), "expand_dims");
  EXPECT_THROW_SAYING(ShapeError, take_along_axis(x.reshape({3, 1}), i64({0, 0}).reshape({2, 1})), "slice x");
  EXPECT_THROW_SAYING(ShapeError, put_along_axis(x.reshape({1, 3}), i64({0, 0}).reshape({2, 1}), 1),
                      "doesn't broadcast to target");
  EXPECT_EQ(doubles(x), (Doubles{1, 2, 3}));
}

TEST_P(Scattering, TheProfileCountsOnlyTheElementsThatAreReached) {
  const Array table = zeros({100, 8}, {.dtype = DType::f32});
  const Array rows = i64({3, 5});
  const ModeScope recorded(Mode::operations);
  profiler::reset();
  scatter_add(table, rows, 1, {.axis = 0});
  const opx_test::Json profile = opx_test::profile().at("ops");
  EXPECT_EQ(profile.size(), 1U);
  opx_test::expect_row(profile, {{"name", "scatter_add"}, {"bytes", 2 * 8 + 2 * 16 * 4}});
}

TEST(ScatterAdd, AdvisesAnAxisForRows) {
  EXPECT_THROW_SAYING(ShapeError, scatter_add(zeros({5, 4}), i64({0, 1}), ones({2, 4})), "{.axis = 0}");
}

OPX_SUITE_ON(std::vector{cpu_targets().front()}, ScatteringThreads, OnEachTarget);

TEST_P(ScatteringThreads, GiveTheSameBits) {
  constexpr std::int64_t count = 7 * 72 * 1024;  // This is enough for seven threads.
  const Array values = normal({count}, {.generator = Generator(1), .dtype = DType::f32});
  const Array places = (abs(values.flip()) * 20).astype(DType::i64);
  for (const std::int64_t width : {1, 3, 72, 3072}) {
    const Array rows = values.reshape({-1, width});
    const Array indices = places.reshape({-1, width});
    const auto target = [&] { return zeros({200, width}, {.dtype = DType::f32}); };
    EXPECT_TRUE(bits_ignore_threads([&] { return scatter_add(target(), indices.select(1, 0), rows, {0}); }));
    EXPECT_TRUE(bits_ignore_threads([&] { return put_along_axis(target(), indices, rows, {0}); }));
  }
}

}  // namespace
}  // namespace opx::test::movement
