#include <cmath>

#include "support/checks.hpp"
#include "support/profile.hpp"

namespace opx_test {
namespace {

OPX_SUITE_ON_EACH_DEVICE(Compression);

TEST_P(Compression, IsUndoneByTheFirstOpAndTheProfileSaysSo) {
  opx::set_mode(opx::Mode::all);
  const Array packed = opx::compress(opx::full({100, 50}, 3), "gzip");
  const Array row = packed.tad(2, {1});
  EXPECT_EQ(packed.device(), GetParam());
  EXPECT_EQ(values_of(opx::decompress(row)), Values(50, 3));
  EXPECT_EQ(opx::compression(row).value().codec, "GZIP");
  EXPECT_LT(opx::compression(packed).value().bytes, 200);
  opx::profiler::reset();

  const opx::Site site = opx::Site::here();
  opx::add(row, 1, {.out = row}, site);
  EXPECT_EQ(opx::sum(packed).item<double>(), 15050);
  EXPECT_FALSE(opx::compression(packed).has_value());
  EXPECT_EQ(calls_of(profile(), "decompress"), 1);
  expect_row(profile().at("sites"), {{"op", "decompress"}, {"line", site.line}});
}

TEST_P(Compression, IsUndoneByEveryKindOfUse) {
  const Array x = opx::array<float>({4, 1, 1, 3}, {2, 2});
  const auto packed = [&] { return opx::compress(x.transpose(), "ZSTD"); };
  EXPECT_EQ(values_of(packed()), (Values{4, 1, 1, 3}));
  EXPECT_EQ(packed().at<float>({1, 1}), 3);
  EXPECT_EQ(*packed().data<float>(), 4);
  EXPECT_EQ((std::ostringstream() << packed()).str(), "[[4. 1.]\n [1. 3.]]");
  EXPECT_EQ(values_of(packed().to(GetParam())), (Values{4, 1, 1, 3}));
  EXPECT_EQ(values_of(opx::linalg::gemm(packed(), packed())), (Values{17, 7, 7, 10}));
  EXPECT_EQ(values_of(opx::sum(opx::stack({x, x, x, packed()}), {.axes = {0}})), (Values{16, 4, 4, 12}));
  EXPECT_EQ(values_of(opx::where(opx::compress(x > 2, "NOOP"), x, packed() * 2)), (Values{4, 2, 2, 3}));
  EXPECT_EQ(values_of(opx::compress(packed(), "INT8")), (Values{4, 1, 1, 3}));
  const Array complex = opx::compress(opx::array<std::complex<float>>({{1, 2}}), "ZSTD");
  EXPECT_EQ(values_of(opx::imag(complex)), Values{2});
}

TEST_P(Compression, NarrowsAsND4JDoes) {
  const Array x = opx::array<double>({-200.9, -1.9, 0.3, 17, 40000.5});
  for (const auto& [codec, wanted] : std::vector<std::pair<std::string, Values>>{
           {"INT8", {-128, -1, 0, 17, 127}},
           {"UINT8", {0, 0, 0, 17, 255}},
           {"INT16", {-200, -1, 0, 17, 32767}},
           {"FLOAT16", {-200.875, -1.900390625, 0.300048828125, 17, 40000}},
           {"FLOAT8", {-inf, -1.875, 0.296875, inf, inf}},
           {"THRESHOLD", {-2, 0, 0, 2, 2}}}) {
    const Array back = opx::decompress(opx::compress(x, codec, {.threshold = 2}));
    EXPECT_EQ(back.dtype(), x.dtype());
    EXPECT_EQ(values_of(back), wanted) << codec;
  }
  EXPECT_EQ(x.at<double>({3}), 17);
  EXPECT_REFUSED(opx::DTypeError, opx::compress(opx::array<int>({1}), "FLOAT16"), "only floats");
}

TEST_P(Compression, RoundsToTheNearestEvenFloat8) {
  Values given{nan, 1e-6, 15.7, 15.75};
  Values wanted{nan, 0, 15.5, inf};
  const auto value_of = [](int code) {
    return code < 16 ? code / 64.0 : (1 + code % 16 / 16.0) * std::pow(2, (code >> 4) - 3);
  };
  for (int code = 0; code < 0x6F; ++code) {
    given.insert(given.end(), {-value_of(code), (value_of(code) + value_of(code + 1)) / 2});
    wanted.insert(wanted.end(), {-value_of(code), value_of(code + code % 2)});
  }
  EXPECT_THAT(values_of(opx::compress(opx::array(given), "FLOAT8")), same_values(wanted));
}

TEST_P(Compression, TakesAProgramsCodecAndListsTheKnownOnes) {
  const std::string name = on_gpu() ? "first_on_gpu" : "first_on_cpu";
  const opx::Codec first{name,
                         [](const Array& elements, const opx::CompressOptions&) {
                           return std::vector{std::byte{elements.at<std::uint8_t>({0})}};
                         },
                         [](std::span<const std::byte> payload, const Array& elements) {
                           if (payload[0] == std::byte{0}) throw std::runtime_error("no zeros");
                           elements.assign(static_cast<int>(payload[0]));
                         }};
  opx::register_codec(first);
  const Array x = opx::array<float>({7, 0});
  EXPECT_EQ(values_of(opx::compress(x, name) + 1), (Values{8, 8}));
  EXPECT_EQ(values_of(opx::from_bytes(opx::to_bytes(x, {.format = opx::FileFormat::nd4j, .codec = name}))),
            (Values{7, 7}));
  EXPECT_REFUSED(opx::FormatError, opx::compress(x * 0, name) + 1, "no zeros");
  EXPECT_REFUSED(opx::ConfigError, opx::register_codec(first), "another");
  EXPECT_REFUSED(opx::ConfigError, opx::compress(x, "lz4"), "\"lz4\"", "FIRST_ON_", "FLOAT16, FLOAT8, GZIP",
                 "ZSTD");
}

}  // namespace
}  // namespace opx_test
