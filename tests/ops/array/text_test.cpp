#include <set>

#include "support/checks.hpp"

namespace opx_test {
namespace {

using opx::DTypeError;
using Texts = std::vector<std::string>;

std::string printed_text(const Array& x) { return (std::ostringstream() << x).str(); }

OPX_SUITE_ON_EACH_DEVICE(Text);

TEST_P(Text, IsViewedAndCopiedLikeNumbers) {
  Array x = opx::array<std::string>({"a", "", "é", std::string("b\0c", 3), "中", "z"}, {2, 3});
  EXPECT_EQ(x.dtype(), opx::DType::utf8);
  EXPECT_EQ(x.at<std::string>({1, 0}).size(), 3U);
  const Array view = x.slice(1, {.step = -1}).slice(1, {.stop = 2}).transpose();
  x = Array();
  for (const Array& same : {view, view.copy(), view.copy(opx::Order::f), view.reshape({4})})
    EXPECT_EQ(same.to_vector<std::string>(), (Texts{"é", "z", "", "中"}));
  EXPECT_EQ(view.tad(0, {1}).slice(0, {.stop = 1}).item<std::string>(), "é");
}

TEST_P(Text, ComparesByCodePointWithBroadcasting) {
  const Array x = opx::array<std::string>({"ab", "é", "a"});
  const Array y = opx::array<std::string>({"ab", "z"}, {2, 1});
  EXPECT_EQ(values_of(x < y), (Values{0, 0, 1, 1, 0, 1}));
  EXPECT_EQ(values_of(opx::execute("greater_equal", {x, y}, {}).at(0)), (Values{1, 1, 0, 0, 1, 0}));
  EXPECT_EQ(values_of(opx::where(x == "é", opx::ones({3}), opx::zeros({3}))), (Values{0, 1, 0}));
  const Array out = opx::zeros({3}, {.dtype = opx::DType::boolean});
  opx::not_equal(x, x.slice(0, {.step = -1}), {.out = out});
  EXPECT_EQ(values_of(out), (Values{1, 0, 1}));
}

TEST_P(Text, IsTakenAndJoined) {
  Array x = opx::array<std::string>({"a", "", "é", "a string that is too long to be stored inline"}, {2, 2});
  const Texts all = x.to_vector<std::string>();
  const Array picked = opx::take(x.transpose(), opx::array<std::int32_t>({-1, 1, 1}));
  const Array column = opx::take(x, opx::array<std::uint8_t>({0}), {.axis = 1});
  const Array joined = opx::concatenate({x, column, column, column, column}, {.axis = 1});
  const Array stacked = opx::execute("stack", {x[1], x[0]}, {{"axis", 1}}).at(0);
  EXPECT_REFUSED(opx::ShapeError, opx::take(x, opx::array<std::int32_t>({4})), "utf8[2, 2]", "is 4");
  EXPECT_REFUSED(opx::ShapeError, opx::concatenate({x, x[0]}), "arrays[1]");
  EXPECT_REFUSED(DTypeError, opx::concatenate({x, x, x, opx::ones({2, 2})}), "text with text");
  EXPECT_REFUSED(DTypeError, opx::concatenate({x}, {.out = x}), "read-only");
  x = Array();
  EXPECT_EQ(picked.to_vector<std::string>(), (Texts{all[3], "é", "é"}));
  EXPECT_EQ(joined.shape(), (Dims{2, 6}));
  EXPECT_EQ(joined[1].to_vector<std::string>(), (Texts{"é", all[3], "é", "é", "é", "é"}));
  EXPECT_EQ(stacked.to_vector<std::string>(), (Texts{"é", "a", all[3], ""}));
  EXPECT_TRUE(picked.read_only());
}

TEST_P(Text, IsNumberedByItsDistinctValues) {
  using Numbers = std::vector<std::int64_t>;
  // The transpose reads é, b, b, "", z, b.
  const Array x = opx::array<std::string>({"é", "b", "z", "b", "", "b"}, {2, 3}).transpose();
  const opx::UniqueAll all = opx::unique_all(x);
  EXPECT_EQ(all.values.to_vector<std::string>(), (Texts{"", "b", "z", "é"}));
  EXPECT_EQ(all.indices.to_vector<std::int64_t>(), (Numbers{3, 1, 4, 0}));
  EXPECT_EQ(all.counts.to_vector<std::int64_t>(), (Numbers{1, 3, 1, 1}));
  EXPECT_EQ(all.inverse_indices.shape(), x.shape());
  EXPECT_EQ(all.inverse_indices.to_vector<std::int64_t>(), (Numbers{3, 1, 1, 0, 2, 1}));
  EXPECT_EQ(all.inverse_indices.device(), opx::default_device());
  EXPECT_EQ(opx::execute("unique", {x}).at(0).to_vector<std::string>(), (Texts{"", "b", "z", "é"}));
  EXPECT_EQ(opx::unique_all(x.slice(0, {.stop = 0})).counts.shape(), Dims{0});
}

TEST_P(Text, PrintsAsNumPyDoes) {
  EXPECT_EQ(printed_text(opx::array<std::string>({"a", "it's", "x\n\x1b", "中"}, {2, 2})),
            "[['a' \"it's\"]\n ['x\\n\\x1b' '中']]");
  EXPECT_EQ(printed_text(opx::array<std::string>({"alone"}, {})), "alone");
}

TEST_P(Text, TakesNoArithmetic) {
  const Array x = opx::array<std::string>({"1", "2"});
  EXPECT_REFUSED(DTypeError, x + x, "utf8");
  EXPECT_REFUSED(DTypeError, x == 1, "utf8");
  EXPECT_REFUSED(DTypeError, x.astype(opx::DType::f32), "utf8");
  EXPECT_REFUSED(DTypeError, x.to_vector<double>(), "utf8");
  EXPECT_REFUSED(DTypeError, opx::ones({2}).astype(opx::DType::utf8), "utf8");
  EXPECT_REFUSED(DTypeError, opx::array<std::string>({"\xFF"}), "UTF-8");
  EXPECT_REFUSED(opx::ShapeError, opx::array<std::string>({"a"}, {2}), "fill");
  for (const opx::OpInfo& op : opx::ops()) {
    const std::set<std::string> able{"copy",       "equal",   "not_equal",     "less",
                                     "less_equal", "greater", "greater_equal", "concatenate",
                                     "stack",      "unique",  "unique_all"};
    if (able.contains(op.name)) continue;
    EXPECT_THROW(opx::execute(op.name, std::vector(op.operands.size(), x), {}), opx::Error) << op.name;
  }
}

}  // namespace
}  // namespace opx_test
