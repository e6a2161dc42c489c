#include <algorithm>
#include <array>
#include <complex>
#include <memory>
#include <utility>

#include "array/view_model.hpp"
#include "support/checks.hpp"

namespace opx_test {
namespace {

static_assert(sizeof(Array) == sizeof(void*));
static_assert(std::is_nothrow_move_constructible_v<Array>);

template <class T>
concept RebindsAView = requires(T x, T y) {
  x.slice(0, {}) = y;
};
template <class T>
concept AddsToAView = requires(const T x, const T y) {
  x.slice(0, {}) += y;
};
static_assert(!RebindsAView<Array>, "it would write nothing");
static_assert(AddsToAView<Array>);
static_assert(std::is_assignable_v<Array&, Array>);

/// Returns an array of 0, 1, 2, ... in row-major order.
Array counting(const Dims& shape) {
  return opx::array<double>(ViewModel::counting({shape.begin(), shape.end()}).values, shape);
}

OPX_SUITE_ON_EACH_DEVICE(Creation);

TEST_P(Creation, TakesValuesInRowMajorOrder) {
  const Array x = opx::array<std::int16_t>({1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_EQ(x.shape(), (Dims{2, 3}));
  EXPECT_EQ(x.strides(), (Dims{3, 1}));
  EXPECT_EQ(x.rank(), 2);
  EXPECT_EQ(x.size(), 6);
  EXPECT_EQ(x.dtype(), DType::i16);
  EXPECT_EQ(x.device(), GetParam());
  EXPECT_FALSE(x.read_only());
  EXPECT_EQ(x.data<std::int16_t>()[3], 4);
  EXPECT_EQ(x.at<int>({1, 0}), 4);
}

TEST_P(Creation, CopiesAVector) {
  std::vector<float> source{1, 2, 3};
  const Array x = opx::array<float>(source);
  source[0] = 9;
  EXPECT_EQ(x.shape(), (Dims{3}));
  EXPECT_THAT(values_of(x), ElementsAre(1, 2, 3));
  EXPECT_THAT(opx::array<bool>(std::vector<bool>{true, false}).to_vector<bool>(), ElementsAre(true, false));
}

TEST_P(Creation, FillsEveryDtypeInBothOrders) {
  const std::vector<std::pair<DType, std::string>> dtypes{
      {DType::boolean, "bool"}, {DType::u8, "u8"},   {DType::u16, "u16"},   {DType::u32, "u32"},
      {DType::u64, "u64"},      {DType::i8, "i8"},   {DType::i16, "i16"},   {DType::i32, "i32"},
      {DType::i64, "i64"},      {DType::f16, "f16"}, {DType::bf16, "bf16"}, {DType::f32, "f32"},
      {DType::f64, "f64"}};
  for (const auto& [dtype, name] : dtypes) {
    for (const Order order : {Order::c, Order::f}) {
      SCOPED_TRACE(name);
      const opx::CreationOptions options{.dtype = dtype, .order = order};
      const Array blank = opx::empty({2, 3}, options);
      EXPECT_EQ(opx::to_string(blank.dtype()), name);
      EXPECT_EQ(blank.strides(), (order == Order::c ? Dims{3, 1} : Dims{1, 2}));
      EXPECT_EQ(values_of(opx::ones({7, 19}, options)), Values(133, 1));
      EXPECT_EQ(values_of(opx::zeros({7, 19}, options)), Values(133, 0));
      EXPECT_THAT(values_of(opx::eye(3, options)), ElementsAre(1, 0, 0, 0, 1, 0, 0, 0, 1));
      if (dtype == DType::boolean) continue;
      EXPECT_EQ(values_of(opx::full({2, 3}, 100, options)), Values(6, 100));
    }
  }
}

TEST_P(Creation, ClearsMemoryThatAnEarlierArrayUsed) {
  for (const std::int64_t size : {100, 1 << 21}) {
    static_cast<void>(opx::ones({size}));
    const Array x = opx::zeros({size});
    EXPECT_EQ(std::count(x.data<float>(), x.data<float>() + size, 0.0F), size);
  }
}

TEST_P(Creation, UsesTheDefaultDtypeUnlessToldAnother) {
  EXPECT_EQ(opx::zeros({1}).dtype(), DType::f32);
  opx::set_default_dtype(DType::f64);
  for (const Array& x : {opx::empty({1}), opx::zeros({1}), opx::ones({1}), opx::full({1}, 2), opx::eye(1),
                         opx::arange(1), opx::linspace(0, 1, 2)}) {
    EXPECT_EQ(x.dtype(), DType::f64);
  }
  EXPECT_EQ(opx::zeros({1}, {.dtype = DType::u8}).dtype(), DType::u8);
}

TEST_P(Creation, TakesRanksFrom0To32AndExtentsFrom0) {
  const Array number = opx::array<double>({2.5}, {});
  EXPECT_EQ(number.rank(), 0);
  EXPECT_EQ(number.item<double>(), 2.5);
  EXPECT_EQ(number.at<double>({}), 2.5);
  EXPECT_EQ(opx::ones({3, 0, 2}).size(), 0);
  EXPECT_EQ(opx::eye(0).shape(), (Dims{0, 0}));

  Indices shape(32, 1);
  shape.front() = 2;
  shape.back() = 3;
  EXPECT_THAT(values_of(counting(shape).transpose() + 1), ElementsAre(1, 4, 2, 5, 3, 6));
  shape.push_back(1);
  EXPECT_REFUSED(opx::ShapeError, opx::zeros(shape), "32");
}

TEST_P(Creation, ArangeStopsShortOfItsEnd) {
  EXPECT_THAT(values_of(opx::arange(4)), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(values_of(opx::arange(-1, 2)), ElementsAre(-1, 0, 1));
  EXPECT_THAT(values_of(opx::arange(0, 1, 0.25)), ElementsAre(0, 0.25, 0.5, 0.75));
  EXPECT_THAT(values_of(opx::arange(7, 0, -3, {.dtype = DType::i32})), ElementsAre(7, 4, 1));
  EXPECT_EQ(opx::arange(3, 1).shape(), (Dims{0}));
}

TEST_P(Creation, KeepsIntegersThatADoubleWouldRound) {
  constexpr std::int64_t big = (std::int64_t{1} << 60) + 1;
  constexpr std::uint64_t most = std::numeric_limits<std::uint64_t>::max();
  EXPECT_THAT(opx::arange(big, big + 2, {.dtype = DType::i64}).to_vector<std::int64_t>(),
              ElementsAre(big, big + 1));
  EXPECT_EQ(opx::full({}, most - 1, {.dtype = DType::u64}).item<std::uint64_t>(), most - 1);
}

TEST_P(Creation, LinspaceHitsBothEnds) {
  EXPECT_THAT(values_of(opx::linspace(1, -1, 5)), ElementsAre(1, 0.5, 0, -0.5, -1));
  EXPECT_THAT(values_of(opx::linspace(3, 9, 1)), ElementsAre(3));
  EXPECT_EQ(opx::linspace(3, 9, 0).size(), 0);
  // 49 * (1.0 / 49) is not 1.
  EXPECT_EQ(opx::linspace(0, 1, 50, {.dtype = DType::f64}).at<double>({49}), 1.0);
}

TEST_P(Creation, RefusesWhatCannotBeMade) {
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  EXPECT_REFUSED(opx::ShapeError, opx::array<float>({1, 2, 3, 4, 5}, {2, 3}), "5", "[2, 3]");
  EXPECT_REFUSED(opx::ShapeError, opx::zeros({2, -3}), "-3");
  EXPECT_REFUSED(opx::ShapeError, opx::empty({huge, huge}));
  EXPECT_REFUSED(opx::ShapeError, opx::eye(-1), "-1");
  EXPECT_REFUSED(opx::Error, opx::arange(0, 5, 0), "step");
  EXPECT_REFUSED(opx::Error, opx::arange(0, nan));
  EXPECT_REFUSED(opx::Error, opx::arange(0, inf));
  EXPECT_REFUSED(opx::ShapeError, opx::linspace(0, 1, -2), "-2");
  EXPECT_REFUSED(opx::DTypeError, opx::linspace(0, 4, 5, {.dtype = DType::i32}), "i32");
  EXPECT_REFUSED(opx::DTypeError, opx::full({2}, 256, {.dtype = DType::u8}), "256", "u8");
  EXPECT_REFUSED(opx::DTypeError, opx::zeros({2}, {.dtype = DType::utf8}), "utf8");
}

OPX_SUITE_ON_EACH_DEVICE(Wrap);

TEST_P(Wrap, SharesTheProgramsMemory) {
  std::array<float, 6> memory{1, 2, 3, 4, 5, 6};
  const Array x = opx::wrap(memory.data(), {2, 3});
  EXPECT_EQ(x.data<float>(), memory.data());
  memory[0] = 10;
  x *= 2;
  EXPECT_THAT(memory, ElementsAre(20, 4, 6, 8, 10, 12));
}

TEST_P(Wrap, TakesStridesOfAnySign) {
  std::array<std::int32_t, 6> memory{0, 1, 2, 3, 4, 5};
  void* const untyped = memory.data();
  EXPECT_THAT(values_of(opx::wrap(untyped, DType::i32, {2, 3}, {1, 2})), ElementsAre(0, 2, 4, 1, 3, 5));
  EXPECT_THAT(values_of(opx::wrap(&memory[5], {2, 2}, {-3, -2})), ElementsAre(5, 3, 2, 0));
  EXPECT_THAT(values_of(opx::wrap(&memory[1], {2, 2}, {0, 1})), ElementsAre(1, 2, 1, 2));
}

TEST_P(Wrap, KeepsTheOwnerUntilTheLastViewIsGone) {
  auto owner = std::make_shared<Values>(Values{1, 2, 3, 4});
  const std::weak_ptr<Values> watch = owner;
  Array view = opx::wrap(owner->data(), {2, 2}, owner).transpose();
  owner.reset();
  ASSERT_FALSE(watch.expired());
  const Array result = view + 1;
  view = Array();
  EXPECT_TRUE(watch.expired());
  EXPECT_THAT(values_of(result), ElementsAre(2, 4, 3, 5));
}

TEST_P(Wrap, LetsGoOfTheOwnerWhenRefused) {
  const auto owner = std::make_shared<Values>(4);
  EXPECT_THROW(opx::wrap(owner->data(), {-4}, owner), opx::ShapeError);
  EXPECT_EQ(owner.use_count(), 1);
}

TEST_P(Wrap, NeverWritesThroughAConstPointer) {
  const std::array<double, 4> memory{4, 1, 1, 3};
  const Array x = opx::wrap(memory.data(), {2, 2});
  const Array row = x.tad(0, {1});
  EXPECT_TRUE(x.read_only() && row.read_only() && x.transpose().read_only() && x.reshape({4}).read_only());
  EXPECT_FALSE(x.copy().read_only() || (x + 1).read_only());
  EXPECT_EQ(x.data<const double>(), memory.data());

  const Array other = opx::eye(2, {.dtype = DType::f64});
  EXPECT_REFUSED(opx::ShapeError, x += 1, "read-only");
  EXPECT_REFUSED(opx::ShapeError, x.assign(other), "read-only");
  EXPECT_REFUSED(opx::ShapeError, row.assign(0), "read-only");
  EXPECT_REFUSED(opx::ShapeError, x.data<double>(), "read-only");
  EXPECT_REFUSED(opx::ShapeError, opx::sum(other, {.axes = {0}, .out = row}), "read-only");
  EXPECT_REFUSED(opx::ShapeError, opx::linalg::potrf(x, {.out = x}), "read-only");
  EXPECT_REFUSED(opx::ShapeError, opx::linalg::gemm(other, other, {.out = x}), "read-only");
  EXPECT_THAT(memory, ElementsAre(4, 1, 1, 3));
}

TEST_P(Wrap, RefusesWhatDescribesNoMemory) {
  std::array<double, 6> memory{};
  double* const null = nullptr;
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  EXPECT_REFUSED(opx::ShapeError, opx::wrap(memory.data(), {2, 3}, {1}), "[2, 3]", "[1]");
  EXPECT_REFUSED(opx::ShapeError, opx::wrap(memory.data(), {2, -3}), "-3");
  EXPECT_REFUSED(opx::ShapeError, opx::wrap(memory.data(), {3, 2}, {most, 1}));
  EXPECT_REFUSED(opx::DTypeError, opx::wrap(memory.data(), DType::utf8, {2}), "utf8");
  EXPECT_REFUSED(opx::Error, opx::wrap(null, {2}), "null");
  EXPECT_EQ((opx::wrap(null, {0, 3}) + 1).shape(), (Dims{0, 3})) << "an empty std::vector's data() is null";
}

OPX_SUITE_ON_EACH_DEVICE(Views);

TEST_P(Views, SliceAsPythonDoes) {
  constexpr std::int64_t least = std::numeric_limits<std::int64_t>::min();
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  const std::vector<std::pair<opx::Slice, Values>> cases{
      {{}, {0, 1, 2, 3, 4}},      {{-2, {}, 1}, {3, 4}},      {{1, 99, 2}, {1, 3}},  {{3, 1, 1}, {}},
      {{{}, {}, -2}, {4, 2, 0}},  {{3, -1, -1}, {}},          {{99, 2, -1}, {4, 3}}, {{1, -99, -1}, {1, 0}},
      {{least, most, most}, {0}}, {{most, least, least}, {4}}};
  for (const auto& [range, expected] : cases) {
    EXPECT_EQ(values_of(counting({5, 3}).slice(0, range).slice(-1, {.stop = 1}) / 3), expected);
  }
}

/// Applies a random view that removes, adds, moves or reverses axes. The array must have an axis.
void step_on_axes(Random& random, Array& x, ViewModel& model) {
  const std::int64_t rank = std::ssize(model.shape);
  const std::int64_t axis = random.between(0, rank - 1);
  const std::int64_t other = random.between(0, rank - 1);
  const std::int64_t named = random.coin() ? axis : axis - rank;
  const std::int64_t extent = model.shape[axis];
  Indices order(model.shape.size());
  std::iota(order.begin(), order.end(), 0);
  const std::int64_t kind = random.between(0, 7);
  if (kind == 0 && extent > 0) {
    const std::int64_t index = random.between(-extent, extent - 1);
    const std::int64_t position = (index + extent) % extent;
    x = random.coin() ? x.unstack(named).at(position) : axis == 0 ? x[index] : x.select(named, index);
    model = model.slice(axis, {position, position + 1});
    model.shape.erase(model.shape.begin() + axis);
  } else if (kind == 1) {
    x = x.swapaxes(named, other);
    std::swap(order[axis], order[other]);
    model = model.permute(order);
  } else if (kind == 2) {
    x = x.moveaxis(named, other);
    std::erase(order, axis);
    order.insert(order.begin() + other, axis);
    model = model.permute(order);
  } else if (kind == 3) {
    x = extent == 1 ? x.squeeze({named}) : x.squeeze();
    if (extent == 1) model.shape.erase(model.shape.begin() + axis);
    if (extent != 1) std::erase(model.shape, 1);
  } else if (kind == 4) {
    x = x.expand_dims(named);
    model.shape.insert(model.shape.begin() + axis + (named < 0 ? 1 : 0), 1);
  } else if (kind == 5) {
    x = axis == other ? x.flip() : x.flip({named, other});
    for (const std::int64_t each : axis == other ? order : Indices{axis, other})
      model = model.slice(each, {.step = -1});
  } else if (kind == 6 && rank >= 2) {
    const std::int64_t offset = random.between(-3, 3);
    x = x.diagonal(offset);
    model = model.diagonal(offset);
  } else if (extent % 2 == 0) {
    x = x.split(named, 2).at(1);
    model = model.slice(axis, {.start = extent / 2});
  } else {
    x = x.split(named, {1, -1}).at(1);
    model = model.slice(axis, {1, -1});
  }
}

/// Applies one random view to both the array and its model.
void step(Random& random, Array& x, ViewModel& model) {
  const std::int64_t rank = std::ssize(model.shape);
  if (rank > 0 && random.coin()) return step_on_axes(random, x, model);
  const auto either_sign = [&](std::int64_t axis) { return random.coin() ? axis : axis - rank; };
  const std::int64_t kind = random.between(rank == 0 ? 4 : 0, 5);
  if (kind <= 1) {
    const auto bound = [&]() -> std::optional<std::int64_t> {
      if (random.between(0, 2) > 0) return std::nullopt;
      return random.between(-7, 7);
    };
    const std::int64_t axis = random.between(0, rank - 1);
    const opx::Slice range{bound(), bound(), random.pick({1, 1, 2, 3, -1, -2})};
    x = x.slice(either_sign(axis), range);
    model = model.slice(axis, range);
  } else if (kind == 2) {
    Indices axes;
    for (std::int64_t axis = 0; axis < rank; ++axis)
      axes.insert(axes.begin() + random.between(0, axis), axis);
    x = x.permute(axes);
    model = model.permute(axes);
  } else if (kind == 3) {
    if (model.offsets.empty()) return;
    Indices axes(static_cast<std::size_t>(random.between(1, rank)));
    for (std::int64_t& axis : axes) axis = random.between(0, rank - 1);
    const std::int64_t index = random.between(0, model.tad_count(axes) - 1);
    model = model.tad(index, axes);
    for (std::int64_t& axis : axes) axis = either_sign(axis);
    x = x.tad(index, axes);
  } else if (kind == 4) {
    Indices shape = model.shape;
    for (std::int64_t& extent : shape) extent = extent == 1 ? random.between(1, 2) : extent;
    if (random.coin()) shape.insert(shape.begin(), random.between(1, 2));
    x = x.broadcast_to(shape);
    model = model.broadcast_to(shape);
  } else {
    Indices shape;
    std::int64_t rest = std::ssize(model.offsets);
    for (int attempt = 0; attempt < 3; ++attempt) {
      const std::int64_t extent = random.between(1, 4);
      if (rest % extent != 0) continue;
      shape.push_back(extent);
      rest /= extent;
    }
    shape.push_back(rest);
    model.shape = shape;
    if (random.coin()) shape.back() = -1;
    const Array reshaped = x.reshape(shape);
    if (rest > 0) {
      const bool shared = reshaped.data<const double>() == x.data<const double>();
      EXPECT_EQ(shared, model.has_strides()) << x.shape() << x.strides() << " to " << reshaped.shape();
      // The model's offsets describe the first buffer only, so a copy ends its history.
      if (!shared) model = model.copied();
    }
    x = reshaped;
  }
}

TEST_P(Views, AgreeWithAModelThroughAnyChain) {
  for_all("a chain of views", by_device(4000, 1000), [](Random& random) {
    Indices shape(static_cast<std::size_t>(random.between(0, 4)));
    for (std::int64_t& extent : shape) extent = random.between(1, 6);
    Array x = counting(shape);
    ViewModel model = ViewModel::counting(shape);
    for (int link = 0; link < 6; ++link) {
      SCOPED_TRACE(testing::Message() << "link " << link << " on " << x.shape() << x.strides());
      step(random, x, model);
      ASSERT_EQ(x.shape(), Dims(model.shape));
      ASSERT_EQ(values_of(x), model.values);
      ASSERT_EQ(values_of(x.copy(Order::f)), model.values);
      if (model.values.empty()) continue;
      const std::int64_t position = random.between(0, x.size() - 1);
      ASSERT_EQ(x.at<double>(index_of(position, model.shape)), model.values[position]);
    }
  });
}

TEST_P(Views, WriteToTheirParent) {
  const Array x = counting({2, 3});
  x.slice(1, {.step = 2}) += 10;
  x.transpose().tad(1, {1}) -= opx::array<double>({1, 2});
  x.reshape({3, 2}).slice(0, {.start = -1}) *= -1;
  EXPECT_THAT(values_of(x), ElementsAre(10, 0, 12, 13, -2, -15));
  x[0].assign(0);
  x.diagonal(1) += 1;
  x.flip({1}).split(1, {1}).at(0) *= 2;
  EXPECT_THAT(values_of(x), ElementsAre(0, 1, 0, 13, -2, -28));
}

TEST_P(Views, NumberTadsRowMajorInEitherOrder) {
  for (const Order order : {Order::c, Order::f}) {
    const Array x = counting({2, 3, 4}).copy(order);
    EXPECT_THAT(values_of(x.tad(5, {1})), ElementsAre(13, 17, 21));
    EXPECT_THAT(values_of(x.tad(2, {2, 0})), ElementsAre(8, 9, 10, 11, 20, 21, 22, 23));
  }
}

TEST_P(Views, RefuseAxesAndShapesThatDoNotFit) {
  const Array x = counting({2, 3});
  EXPECT_REFUSED(opx::ShapeError, x.slice(7, {}), "slice", "7", "[2, 3]");
  EXPECT_REFUSED(opx::ShapeError, x.slice(-3, {}), "-3");
  EXPECT_REFUSED(opx::ShapeError, x.slice(0, {.step = 0}), "step");
  EXPECT_REFUSED(opx::ShapeError, x.permute({0, 0}), "permute", "[0, 0]");
  EXPECT_REFUSED(opx::ShapeError, x.permute({0}), "permute");
  EXPECT_REFUSED(opx::ShapeError, x.permute({0, 2}), "permute");
  EXPECT_REFUSED(opx::ShapeError, x.reshape({4, 2}), "reshape", "[2, 3]", "[4, 2]");
  EXPECT_REFUSED(opx::ShapeError, x.reshape({-1, -1}), "reshape");
  EXPECT_REFUSED(opx::ShapeError, x.reshape({4, -1}), "reshape");
  EXPECT_REFUSED(opx::ShapeError, x.reshape({-2, -3}), "reshape");
  EXPECT_REFUSED(opx::ShapeError, opx::zeros({0, 3}).reshape({0, -1}), "reshape");
  EXPECT_REFUSED(opx::ShapeError, x.broadcast_to({2, 6}), "broadcast_to", "[2, 3]", "[2, 6]");
  EXPECT_REFUSED(opx::ShapeError, x.broadcast_to({3}), "broadcast_to");
  EXPECT_REFUSED(opx::ShapeError, x.tad(2, {1}), "tad");
  EXPECT_REFUSED(opx::ShapeError, x.tad(0, {2}), "tad");
  EXPECT_REFUSED(opx::ShapeError, x[2], "no index 2", "-2 to 1", "array_test.cpp");
  EXPECT_REFUSED(opx::ShapeError, x[std::size_t{0} - 1], "no index");
  EXPECT_REFUSED(opx::ShapeError, x[0][0][0], "select");
  EXPECT_REFUSED(opx::ShapeError, x.swapaxes(0, 2), "swapaxes");
  EXPECT_REFUSED(opx::ShapeError, x.moveaxis(-3, 0), "moveaxis");
  EXPECT_REFUSED(opx::ShapeError, x.squeeze({1}), "squeeze", "extent 3");
  EXPECT_REFUSED(opx::ShapeError, x.expand_dims(3), "expand_dims");
  EXPECT_REFUSED(opx::ShapeError, x.flip({2}), "flip");
  EXPECT_REFUSED(opx::ShapeError, x[0].diagonal(), "two axes");
  EXPECT_REFUSED(opx::ShapeError, x.split(1, 2), "equal parts");
  EXPECT_REFUSED(opx::ShapeError, x[0][0].broadcast_to({1 << 23}).unstack(), "2^22");
}

OPX_SUITE_ON_EACH_DEVICE(Layout);

TEST_P(Layout, GivesTheEwsAndOrderOfItsStrides) {
  struct Case {
    Dims shape;
    Dims strides;
    std::int64_t ews;
    Order order;
  };
  const std::vector<Case> cases{{{}, {}, 1, Order::c},
                                {{5}, {7}, 7, Order::c},
                                {{5}, {-1}, 0, Order::c},
                                {{5}, {0}, 0, Order::c},
                                {{3, 4}, {4, 1}, 1, Order::c},
                                {{3, 4}, {1, 3}, 1, Order::f},
                                {{3, 4}, {8, 2}, 2, Order::c},
                                {{3, 4}, {2, 6}, 2, Order::f},
                                {{3, 4}, {8, 1}, 0, Order::c},
                                {{3, 4}, {1, 5}, 0, Order::f},
                                {{3, 4}, {-4, -1}, 0, Order::c},
                                {{3, 4}, {1, -3}, 0, Order::f},
                                {{3, 4}, {0, 1}, 0, Order::c},
                                {{3, 4}, {1, 1}, 0, Order::c},
                                {{5, 1}, {7, 1}, 7, Order::c},
                                {{5, 1}, {1, 5}, 1, Order::f},
                                {{1, 1}, {1, 7}, 1, Order::c},
                                {{0, 4}, {1, 9}, 1, Order::c},
                                {{3, 1, 4}, {4, 99, 1}, 1, Order::c},
                                {{3, 1, 4}, {1, 99, 3}, 1, Order::f},
                                {{3, 2, 4}, {1, 0, 3}, 0, Order::f},
                                {{3, 2, 4}, {4, 12, 1}, 0, Order::c},
                                {{3, 2, 4}, {1, 12, 3}, 0, Order::c}};
  std::array<float, 100> memory{};
  for (const Case& expected : cases) {
    const Array x = opx::wrap(&memory[50], expected.shape, expected.strides);
    EXPECT_EQ(x.ews(), expected.ews) << expected.shape << expected.strides;
    EXPECT_EQ(x.order(), expected.order) << expected.shape << expected.strides;
  }
}

TEST_P(Layout, OfANewResultIsFOnlyIfItsFullSizedOperandsAre) {
  const Array c = opx::ones({3, 4});
  const Array f = opx::ones({3, 4}, {.order = Order::f});
  const Array gapped_f = opx::ones({6, 4}, {.order = Order::f}).slice(0, {.stop = 3});
  for (const Array& result : {opx::exp(f), f + gapped_f, 2 * f, -gapped_f, f + opx::ones({4}),
                              opx::ones({3, 1}) + f, opx::match(f, opx::cond::nan()), c.copy(Order::f)}) {
    EXPECT_EQ(result.strides(), (Dims{1, 3}));
  }
  for (const Array& result : {opx::exp(c), f + c, c + f, c + opx::ones({4}), f.copy()}) {
    EXPECT_EQ(result.strides(), (Dims{4, 1}));
  }
  EXPECT_EQ((opx::ones({2, 3, 4}, {.order = Order::f}) + c).strides(), (Dims{1, 2, 6}));
  EXPECT_EQ((opx::ones({2, 3, 4}) + f).strides(), (Dims{12, 4, 1}));
  EXPECT_EQ(opx::sum(opx::ones({3, 2, 4}, {.order = Order::f}), {.axes = {1}}).strides(), (Dims{1, 3}));
  EXPECT_EQ(opx::sum(opx::ones({3, 2, 4}), {.axes = {1}}).strides(), (Dims{4, 1}));
}

OPX_SUITE_ON_EACH_DEVICE(Elements);

TEST_P(Elements, AreSharedByHandlesAndNotByCopies) {
  const Array x = counting({3});
  const std::vector<Array> made{x, x.to(GetParam()), x.copy(), x.astype(DType::f64)};
  x.assign(7);
  EXPECT_THAT(values_of(made[0]), Each(7));
  EXPECT_THAT(values_of(made[1]), Each(7));
  EXPECT_THAT(values_of(made[2]), ElementsAre(0, 1, 2));
  EXPECT_THAT(values_of(made[3]), ElementsAre(0, 1, 2));
}

TEST_P(Elements, AreReadAsAnyTypeWithoutAPanic) {
  const Array x = opx::array<double>({-2.9, 1e300, nan, 0}, {2, 2});
  opx::set_mode(opx::Mode::any_panic);
  EXPECT_THAT(x.to_vector<std::int8_t>(), ElementsAre(-2, 127, 0, 0));
  EXPECT_THAT(x.transpose().to_vector<std::uint8_t>(), ElementsAre(0, 0, 255, 0));
  EXPECT_THAT(x.to_vector<bool>(), ElementsAre(true, true, true, false));
  EXPECT_EQ(x.to_vector<float>()[1], inf);
  EXPECT_EQ(x.at<float>({-2, -1}), inf);
  EXPECT_EQ(x.tad(0, {1}).slice(0, {.stop = 1}).item<int>(), -2);
  EXPECT_EQ(opx::full({1, 1}, 1.5).item<opx::Float16>().bits, 0x3E00);
}

TEST_P(Elements, ThatAreNotThereCannotBeRead) {
  const Array x = counting({2, 3});
  EXPECT_REFUSED(opx::ShapeError, x.item<double>(), "item", "[2, 3]");
  EXPECT_REFUSED(opx::ShapeError, opx::zeros({0}).item<double>(), "item", "[0]");
  EXPECT_REFUSED(opx::ShapeError, x.at<double>({2, 0}), "[2, 0]", "[2, 3]");
  EXPECT_REFUSED(opx::ShapeError, x.at<double>({0, -4}), "-4");
  EXPECT_REFUSED(opx::ShapeError, x.at<double>({1}), "[2, 3]");
  EXPECT_REFUSED(opx::DTypeError, x.data<float>(), "f32", "f64");
}

TEST_P(Elements, AreAssignedWithBroadcasting) {
  const Array x = counting({2, 3});
  x.assign(opx::array<double>({7, 8}, {2, 1}));
  x.slice(1, {.start = 1, .stop = 2}).assign(-1);
  EXPECT_THAT(values_of(x), ElementsAre(7, -1, 7, 8, -1, 8));
}

TEST_P(Elements, AreAssignedAsIfTheSourceWereCopiedFirst) {
  const Array v = counting({5});
  v.slice(0, {.start = 1}).assign(v.slice(0, {.stop = -1}));
  EXPECT_THAT(values_of(v), ElementsAre(0, 0, 1, 2, 3));
  v.assign(v.slice(0, {.step = -1}));
  EXPECT_THAT(values_of(v), ElementsAre(3, 2, 1, 0, 0));

  // Two wraps share no buffer, only addresses.
  std::array<double, 4> memory{1, 2, 3, 4};
  opx::wrap(memory.data(), {2, 2}).assign(opx::wrap(memory.data(), {2, 2}, {1, 2}));
  EXPECT_THAT(memory, ElementsAre(1, 3, 2, 4));
}

TEST(Conversions, DimsTakeAnyIntegersAndGrowPastTheirInlineCapacity) {
  EXPECT_THAT((Dims{std::size_t{2}, std::int8_t{-3}, 4U, std::int64_t{1} << 40}),
              ElementsAre(2, -3, 4, std::int64_t{1} << 40));
  const Indices many{1, 2, 3, 4, 5, 6, 7, 8, 9};
  const Dims dims = many;
  EXPECT_EQ(Indices(dims.begin(), dims.end()), many);
  EXPECT_EQ(opx::to_string(Dims{178, 13}), "[178, 13]");
  EXPECT_EQ(opx::to_string(Dims{}), "[]");
}

TEST(Conversions, AxesLeftOutMeanAllAndAnEmptyVectorNone) {
  const Array x = counting({2, 3});
  EXPECT_EQ(opx::sum(x).shape(), Dims{});
  EXPECT_EQ(opx::sum(x, {.axes = {}}).shape(), Dims{});
  EXPECT_EQ(opx::sum(x, {.axes = Indices{}}).shape(), (Dims{2, 3}));
  EXPECT_EQ(opx::sum(x, {.axes = Dims{}}).shape(), (Dims{2, 3}));
  EXPECT_EQ(opx::sum(x, {.axes = {0}}).shape(), (Dims{3}));
  EXPECT_EQ(opx::sum(x, {.axes = Indices{-1}}).shape(), (Dims{2}));
  EXPECT_EQ(opx::sum(x, {.axes = {std::size_t{1}, -1}}).shape(), (Dims{2}));
}

TEST(Conversions, AScalarIsHeldExactlyUntilItTakesTheArraysDtype) {
  constexpr std::int64_t odd = (std::int64_t{1} << 53) + 1;
  const Array integer = opx::array<std::int64_t>({0});
  const Array single = opx::array<float>({0});
  EXPECT_EQ((integer + odd).item<std::int64_t>(), odd);
  EXPECT_EQ((integer + 3.0).item<std::int64_t>(), 3);
  EXPECT_EQ((single + 0.1).dtype(), DType::f32);
  EXPECT_EQ((single + 0.1L).item<float>(), 0.1F);
  EXPECT_EQ((single + opx::Float16(1.5)).item<float>(), 1.5F);
  EXPECT_REFUSED(opx::DTypeError, integer + 2.5, "2.5", "i64");
  EXPECT_REFUSED(opx::DTypeError, integer + nan, "i64");
  EXPECT_REFUSED(opx::DTypeError, integer + (std::uint64_t{1} << 63U), "9223372036854775808", "i64");
  EXPECT_REFUSED(opx::DTypeError, single + std::complex<double>(1, 2), "f32");
}

}  // namespace
}  // namespace opx_test
