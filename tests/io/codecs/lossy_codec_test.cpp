// These tests give lossy codecs and gradient encodings values that they can't hold.

#include <cmath>
#include <tuple>

#include "support/messages.hpp"
#include "support/profile.hpp"

namespace opx_test {
namespace {

using LossyCodecs = Panicking;
OPX_RUN_ON_EACH_DEVICE(LossyCodecs);

TEST_P(LossyCodecs, PanicForAnInfThatTheyMake) {
  // The largest values are 65504 and 15.5, and those from half a step above them round to Inf.
  for (const auto& [codec, fits, overflows] : {std::tuple{"FLOAT16", 65519, 65520}, {"FLOAT8", 15, 16}}) {
    const Array x = opx::array<int>({1, fits, overflows, -overflows}, {2, 2}).astype(DType::f32).transpose();
    const opx::Panic panic = panic_of([&] { std::ignore = opx::compress(x, codec, {}, app_line(4)); });
    EXPECT_EQ(panic.op(), "compress");
    EXPECT_EQ(panic.index(), (opx::Dims{0, 1}));
    EXPECT_EQ(panic.negative_inf_count(), 1);
    EXPECT_THAT(panic.what(), mentions({"P.A.N.I.C.! Op.Z() contains 2 Inf value(s)", "app.cpp:4", codec,
                                        "from x = " + std::to_string(overflows), "made by this op"}));
    EXPECT_NO_THROW(std::ignore = opx::compress(x.slice(1, {.stop = 1}), codec));
    const opx::ModeScope other_mode(Mode::nan_panic);
    EXPECT_NO_THROW(std::ignore = opx::compress(x, codec));
  }
}

TEST_P(LossyCodecs, PanicForANanOrInfThatTheyDropAndNotForOneThatTheyKeep) {
  const Array x = opx::array<double>({1, nan, -inf, 2});
  const Array mask = opx::full({2}, -inf);
  EXPECT_THROW(std::ignore = opx::compress(mask, "INT8"), opx::Panic);
  for (const opx::PanicOn on : {opx::PanicOn::any, opx::PanicOn::new_values}) {
    opx::set_panic({.on = on});
    for (const char* const codec : {"INT8", "UINT8", "INT16", "THRESHOLD"}) {
      const opx::Panic panic = panic_of([&] { std::ignore = opx::compress(x, codec); });
      EXPECT_EQ(std::tuple(panic.op(), panic.nan_count(), panic.inf_count()), std::tuple("compress", 1, 1));
      EXPECT_THAT(panic.what(),
                  mentions({"P.A.N.I.C.! Op.Z() contains 1 NaN value(s)", "x[1] = nan", codec}));
    }
    for (const char* const codec : {"NOOP", "GZIP", "ZSTD", "FLOAT16", "FLOAT8"})
      EXPECT_THAT(values_of(opx::compress(x, codec)), same_values({1, nan, -inf, 2})) << codec;
  }
  EXPECT_THROW(std::ignore = opx::to_bytes(x, {.format = opx::FileFormat::nd4j, .codec = "INT8"}),
               opx::Panic);
  opx::set_panic({.skip = {"compress"}});
  EXPECT_EQ(values_of(opx::compress(x, "INT8")), (Values{1, 0, -128, 2}));
}

TEST_P(LossyCodecs, OfACustomOpAreCheckedTooAndCountedOnce) {
  const std::string name = on_gpu() ? "zeros_on_gpu" : "zeros_on_cpu";
  opx::register_codec({name,
                       [](const Array&, const opx::CompressOptions&) { return std::vector<std::byte>(); },
                       [](std::span<const std::byte>, const Array& elements) { elements.assign(0); }});
  EXPECT_THROW(std::ignore = opx::compress(opx::array<std::complex<double>>({{1, nan}}), name), opx::Panic);
  opx::set_mode(Mode::all | Mode::any_panic);
  std::ignore = opx::compress(opx::ones({2}), name);
  EXPECT_EQ(calls_of(profile(), "compress"), 1);
  EXPECT_EQ(calls_of(profile(), "decompress"), 0);
}

TEST_P(LossyCodecs, RoundAnF64OnlyOnce) {
  const auto through = [](const char* codec, double value) {
    return opx::compress(opx::array<double>({value}), codec).item<double>();
  };
  // In f32, each would first become a tie or a whole number.
  EXPECT_EQ(through("FLOAT16", 1 + 0x1p-11 + 0x1p-40), 1 + 0x1p-10);
  EXPECT_EQ(through("FLOAT8", 1 + 0x1p-5 + 0x1p-40), 1 + 0x1p-4);
  EXPECT_EQ(through("FLOAT16", 65520 - 0x1p-20), 65504);
  EXPECT_EQ(through("INT8", 3 - 0x1p-40), 2);
}

TEST_P(LossyCodecs, OfGradientsPanicBeforeTheyTakeAStep) {
  opx::cuda::set_sync(false);
  const Values given{2, nan, -3, inf};
  for (const char* const op : {"encode_threshold", "encode_bitmap", "encode_gradient"}) {
    const Array x = opx::array(given).astype(DType::f16);
    const auto encode = [&] { opx::execute(op, {x}, {{"threshold", 1}}); };
    opx::set_panic({.on = opx::PanicOn::new_values});
    const opx::Panic panic = panic_of(encode);
    EXPECT_EQ(std::tuple(panic.op(), panic.nan_count(), panic.inf_count()), std::tuple(op, 1, 1));
    EXPECT_THAT(panic.what(), mentions({"P.A.N.I.C.!", "x[1] = nan", "can't carry"}));
    EXPECT_THAT(values_of(x), same_values(given));
    opx::set_panic({.skip = {op}});
    encode();
    EXPECT_THAT(values_of(x), same_values({1, nan, -2, inf}));
  }
}

TEST_P(LossyCodecs, LeaveADumpThatReplays) {
  const std::filesystem::path folder = new_folder();
  opx::set_panic({.dump = folder});
  panic_of([] { std::ignore = opx::compress(opx::array<float>({1e5}), "FLOAT16"); });
  panic_of([] { std::ignore = opx::compress(opx::array<double>({nan}), "INT8"); });
  panic_of([] { opx::encode_bitmap(opx::array<double>({nan}), 1); });
  int panics = 0;
  for (const auto& dump : std::filesystem::directory_iterator(folder))
    panics += opx::replay(dump.path()).panic.has_value() ? 1 : 0;
  EXPECT_EQ(panics, 3);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace opx_test
