// The expected strings are NumPy 2.4's str(x), except for bf16, which NumPy lacks.

#include <cfenv>
#include <cstdint>
#include <iomanip>
#include <numeric>
#include <vector>

#include "io/file_fixture.hpp"

namespace io_tests {
namespace {

std::string text(const opx::Array& x) {
  std::ostringstream stream;
  stream << x;
  return stream.str();
}

std::string floats(const std::vector<double>& values, DType dtype = DType::f64) {
  return text(opx::array(values).astype(dtype));
}

std::string lone(double value, DType dtype = DType::f64) {
  return text(opx::array<double>({value}, {}).astype(dtype));
}

opx::Array counting(std::size_t count, int first = 0) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), first);
  return opx::array(values);
}

using Print = OnEachDevice<>;
OPX_RUN_ON_EACH_DEVICE(Print);

TEST_P(Print, AlignsIntegersAndBools) {
  EXPECT_EQ(text(opx::array<std::int8_t>({-128, 65})), "[-128   65]");
  EXPECT_EQ(text(opx::array<std::uint64_t>({18446744073709551615U})), "[18446744073709551615]");
  EXPECT_EQ(text(opx::array<bool>({true, false})), "[ True False]");
  EXPECT_EQ(text(opx::array<bool>({true})), "[ True]");
}

TEST_P(Print, GivesFloatsTheirShortestDigitsUpToEightPlaces) {
  EXPECT_EQ(floats({1.5, -2, 100.25}), "[  1.5   -2.   100.25]");
  EXPECT_EQ(floats({0.0, -0.0}), "[ 0. -0.]");
  EXPECT_EQ(floats({0.999999999}), "[1.]");
  EXPECT_EQ(floats({1.0 / 3, 2.0 / 3}), "[0.33333333 0.66666667]");
  EXPECT_EQ(floats({1.0 / 3, 2.0 / 3}, DType::f32), "[0.33333334 0.6666667 ]");
  EXPECT_EQ(floats({0.1, 0.2, 65.5}, DType::f16), "[ 0.1  0.2 65.5]");
  // The bf16 nearest to pi is 3.140625, and its neighbours are 1/64 away.
  EXPECT_EQ(floats({0.1, 3.14159}, DType::bf16), "[0.1  3.14]");
}

TEST_P(Print, TurnsScientificForLargeSmallOrWidelySpreadValues) {
  EXPECT_EQ(floats({1, 1000}), "[   1. 1000.]");
  EXPECT_EQ(floats({1, 1001}), "[1.000e+00 1.001e+03]");
  EXPECT_EQ(floats({99999999}), "[99999999.]");
  EXPECT_EQ(floats({1e8}), "[1.e+08]");
  EXPECT_EQ(floats({1e6}, DType::f32), "[1.e+06]");
  EXPECT_EQ(floats({1000, 65504}, DType::f16), "[1.00e+03 6.55e+04]");
  EXPECT_EQ(floats({1e-5, 1.5e-5}), "[1.0e-05 1.5e-05]");
  EXPECT_EQ(floats({1e-100, -1.25}), "[ 1.00e-100 -1.25e+000]");
  EXPECT_EQ(floats({5e-324, 0}), "[5.e-324 0.e+000]");
  EXPECT_EQ(floats({1e-5, 1.2345678}, DType::f32), "[9.9999997e-06 1.2345678e+00]");
  EXPECT_EQ(floats({0x1p-6, 0x1p-14}, DType::f16), "[1.563e-02 6.104e-05]");
}

TEST_P(Print, PadsNanAndInfinity) {
  EXPECT_EQ(floats({nan, 1, -inf}), "[ nan   1. -inf]");
  EXPECT_EQ(floats({-nan, inf}), "[nan inf]");
  EXPECT_EQ(floats({1e-9, nan, 1}), "[1.e-09    nan 1.e+00]");
}

TEST_P(Print, WritesRankZeroAsAScalarWithAllItsDigits) {
  EXPECT_EQ(lone(1.0 / 3), "0.3333333333333333");
  EXPECT_EQ(lone(3), "3.0");
  EXPECT_EQ(lone(1e16), "1e+16");
  EXPECT_EQ(lone(1.5e-5), "1.5e-05");
  EXPECT_EQ(lone(-inf), "-inf");
  EXPECT_EQ(lone(1e6, DType::f32), "1e+06");
  EXPECT_EQ(lone(0x1p-6, DType::f16), "0.01563");
  EXPECT_EQ(lone(-7, DType::i32), "-7");
  EXPECT_EQ(lone(1, DType::boolean), "True");
}

TEST_P(Print, NestsAxesInRowMajorOrderWhateverTheStrides) {
  EXPECT_EQ(text(counting(12).reshape({2, 2, 3})),
            "[[[ 0  1  2]\n  [ 3  4  5]]\n\n [[ 6  7  8]\n  [ 9 10 11]]]");
  EXPECT_EQ(text(counting(6).reshape({2, 3}).transpose().slice(0, {.step = -1})), "[[2 5]\n [1 4]\n [0 3]]");
  EXPECT_EQ(text(opx::zeros({2, 0, 3})), "[]");
}

TEST_P(Print, WrapsAt75ColumnsWithSpaceForTheBrackets) {
  EXPECT_EQ(text(counting(18, 100)),
            "[100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116 117]");
  EXPECT_EQ(text(counting(18, 100).reshape({1, 1, 18})),
            "[[[100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116\n   117]]]");
  EXPECT_EQ(text(counting(20).astype(DType::f64) / 4),
            "[0.   0.25 0.5  0.75 1.   1.25 1.5  1.75 2.   2.25 2.5  2.75 3.   3.25\n 3.5  3.75 4.   4.25 "
            "4.5  4.75]");
}

TEST_P(Print, SummarisesPast1000Elements) {
  EXPECT_THAT(text(counting(1000)), HasSubstr(" 500 "));
  EXPECT_EQ(text(counting(1001)), "[   0    1    2 ...  998  999 1000]");
  EXPECT_EQ(text(counting(1200).reshape({200, 6})),
            "[[   0    1    2    3    4    5]\n"
            " [   6    7    8    9   10   11]\n"
            " [  12   13   14   15   16   17]\n"
            " ...\n"
            " [1182 1183 1184 1185 1186 1187]\n"
            " [1188 1189 1190 1191 1192 1193]\n"
            " [1194 1195 1196 1197 1198 1199]]");
}

TEST_P(Print, ReadsOnlyTheElementsThatItShows) {
  std::vector<double> values(2000, 1);
  values[1000] = 1e300;
  EXPECT_EQ(floats(values), "[1. 1. 1. ... 1. 1. 1.]");
  EXPECT_EQ(text(opx::array<double>({1.5, 2}).broadcast_to({std::int64_t{1} << 50U, 2})),
            "[[1.5 2. ]\n [1.5 2. ]\n [1.5 2. ]\n ...\n [1.5 2. ]\n [1.5 2. ]\n [1.5 2. ]]");
}

TEST_P(Print, IgnoresAndKeepsTheStreamsSettings) {
  std::ostringstream stream;
  stream.imbue(german_numbers());
  stream << std::showpos << std::fixed << std::setprecision(1) << std::setfill('*') << std::setw(30);
  stream << opx::array<double>({1234.25}) << opx::array<int>({1234}) << 1234.5;
  EXPECT_EQ(stream.str(), "[1234.25][1234]+1.234,5");
}

TEST_P(Print, IgnoresTheCallersRoundingMode) {
  const opx::Array x = opx::array<float>({0.1F, 0.3F, 0.7F});
  std::fesetround(FE_DOWNWARD);
  const std::string printed = text(x);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(printed, "[0.1 0.3 0.7]");
}

}  // namespace
}  // namespace io_tests
