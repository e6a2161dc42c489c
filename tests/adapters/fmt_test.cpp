// The expected texts follow the layout of NumPy's `print`, and Python's `format` of each element.

#include <fmt/ranges.h>

#include <opx/adapters/fmt.hpp>

#include "support/checks.hpp"

namespace opx_test {
namespace {

OPX_SUITE_ON_EACH_DEVICE(FmtAdapter);

TEST_P(FmtAdapter, FormatsAsNumPyPrintsByDefault) {
  const Array x = opx::array<float>({1, 2.5, -3, 4}, {2, 2});
  EXPECT_EQ(fmt::format("{} {}", x, x[0][1]), "[[ 1.   2.5]\n [-3.   4. ]] 2.5");
  EXPECT_EQ(fmt::format("{}{} {:>5} {}", x.dtype(), x.shape(), DType::c64, opx::Device::cuda(1)),
            "f32[2, 2]   c64 cuda:1");
}

TEST_P(FmtAdapter, AppliesTheSpecificationToEachElementAndAlignsThem) {
  const Array x = opx::array<double>({1, 2.5, -30, nan}, {2, 2});
  EXPECT_EQ(fmt::format("{:.2f}", x.transpose()), "[[  1.00 -30.00]\n [  2.50    nan]]");
  EXPECT_EQ(fmt::format("{:+.1e}|{:.3f}", x[0][1], opx::zeros({0})), "+2.5e+00|[]");
  EXPECT_EQ(fmt::format("{:.1f}", x[0].astype(DType::bf16)), "[1.0 2.5]");
  EXPECT_EQ(fmt::format("{:4}", opx::array<float>({0.1F})), "[ 0.1]");
  EXPECT_EQ(fmt::format("{:.1f}", opx::array<std::complex<float>>({{1, 2}, {3, -4}})), "[1.0+2.0j 3.0-4.0j]");
  EXPECT_EQ(fmt::format("{:<6.1f}", opx::array<std::complex<float>>({{1, -2}})), "[1.0-2.0j]");
  EXPECT_EQ(fmt::format("{:04d}", opx::arange(2000, {.dtype = DType::i64})),
            "[0000 0001 0002 ... 1997 1998 1999]");
  EXPECT_EQ(fmt::format("{:.1f}", opx::arange(2, {.dtype = DType::i64})), "[0.0 1.0]");
  EXPECT_EQ(fmt::format("{:x}", opx::array<std::uint64_t>({UINT64_MAX})), "[ffffffffffffffff]");
  EXPECT_EQ(fmt::format("{:d}", x[0] > 2), "[0 1]");
  EXPECT_EQ(fmt::format("{:.2}", opx::array<std::string>({"a\nb", "é"})), "['a\\n' 'é']");
}

TEST_P(FmtAdapter, RefusesWhatItCannotFormat) {
  EXPECT_THROW(static_cast<void>(fmt::format("{:d}", opx::ones({2}))), fmt::format_error);
  EXPECT_THROW(static_cast<void>(fmt::format(fmt::runtime("{:.{}f}"), opx::ones({2}), 3)), fmt::format_error);
  EXPECT_THROW(static_cast<void>(fmt::format("{}", Array())), opx::ScopeError);
}

}  // namespace
}  // namespace opx_test
