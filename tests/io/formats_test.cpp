// These tests cover what all formats share. tests/tools/peers_test.py checks them against other programs.

#include <sys/resource.h>

#include <csignal>
#include <random>

#include "io/file_fixture.hpp"

namespace io_tests::formats {
namespace {

using Files = OnEachDevice<FileTest>;
OPX_RUN_ON_EACH_DEVICE(Files);

Array matrix() { return opx::array<float>({0.5, 4, -2, 5, 3, 6.25}, {3, 2}); }

TEST_P(Files, GiveBackAViewWhateverTheirFormatAndPacking) {
  for (const std::string format : {".npy", ".npz", ".bin", ".pb", ".csv", ".TSV", ".raw"}) {
    for (const std::string packing : {"", ".gz", ".zst"}) {
      const fs::path target = path(("x" + format).append(packing));
      opx::save(target, matrix().slice(0, {.step = -2}).transpose());
      const Array back = opx::load(target, {.dtype = DType::f32});
      EXPECT_EQ(back.device(), GetParam());
      EXPECT_EQ(back.rank(), format == ".raw" ? 1 : 2);
      EXPECT_THAT(back.to_vector<float>(), ElementsAre(3, 0.5, 6.25, 4)) << target;
    }
  }
}

TEST_P(Files, HoldText) {
  const Array x = opx::array<std::string>({"ab", "", "中c"});
  for (const char* name : {"x.npy", "x.npz", "x.pb", "x.raw"}) {
    opx::save(path(name), x);
    EXPECT_THAT(opx::load(path(name), {.dtype = DType::utf8}).to_vector<std::string>(),
                ElementsAre("ab", "", "中c"));
  }
  EXPECT_EQ(contents(path("x.raw")),
            "\0\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0\6\0\0\0\0\0\0\0ab中c"s);
}

TEST_P(Files, NameTheirArrays) {
  opx::save_all(path("x.npz"), {{"layer/w", matrix()}, {"é", opx::ones({1})}}, {.codec = "gzip"});
  EXPECT_EQ(opx::load(path("x.npz"), {.name = "layer/w"}).size(), 6);
  EXPECT_EQ(opx::load(path("x.npz"), {.name = "é"}).size(), 1);
  EXPECT_THAT(refusal([&] { opx::load(path("x.npz"), {.name = "w"}); }), HasSubstr("\"layer/w\", \"é\""));
  opx::save_all(path("none.npz"), {});
  EXPECT_TRUE(opx::load_all(path("none.npz")).empty());
  EXPECT_THAT(refusal([&] { opx::save_all(path("x.npy"), opx::load_all(path("x.npz"))); }),
              HasSubstr("2 arrays"));
  EXPECT_THAT(refusal([&] { opx::save_all(path("x.npz"), {{"../w", matrix()}}); }), HasSubstr("no name"));
  EXPECT_THAT(refusal([&] {
                opx::save_all(path("x.npz"), {{"w", matrix()}, {"w", matrix()}});
              }),
              HasSubstr("two arrays"));
}

TEST_P(Files, WarnOnlyIfADTypeChangesAValue) {
  const auto warning_for = [](const Array& x, DType dtype) {
    std::string told;
    parsed(written(x, {.format = opx::FileFormat::nd4j}),
           {.dtype = dtype, .on_warning = [&](const std::string& text) { told = text; }});
    return told;
  };
  EXPECT_EQ(warning_for(opx::array<double>({0.5, nan, -inf}), DType::f16), "");
  EXPECT_THAT(warning_for(opx::array<double>({0.5, 0.1, 1e-9}), DType::f16),
              HasSubstr("f64 as f16 changes 2 of the 3"));
  EXPECT_THAT(warning_for(opx::array<std::int64_t>({INT64_MAX}), DType::f64), HasSubstr("changes 1"));
}

using Formats = FileTest;

TEST_F(Formats, ThatWereStoredStillLoad) {
  for (const char* name :
       {"f32.npz", "f32.bin", "f32_zstd.bin", "f32.pb", "f32.csv", "f32.npy.gz", "f32.npy.zst", "f32.raw"}) {
    const Array x = opx::load(OPX_SOURCE_DIR "/tests/formats/arrays-0.1/"s + name, {.dtype = DType::f32});
    EXPECT_THAT(x.to_vector<float>(), ElementsAre(0.5, 4, -2, 5, 3, 6.25)) << name;
  }
  for (const char* name : {"utf8.npy", "utf8.pb", "utf8.raw"}) {
    const Array x = opx::load(OPX_SOURCE_DIR "/tests/formats/arrays-0.1/"s + name, {.dtype = DType::utf8});
    EXPECT_THAT(x.to_vector<std::string>(), ElementsAre("ab", "", "中")) << name;
  }
}

TEST_F(Formats, NoticeACutAnywhereAndSurviveAnyDamage) {
  std::mt19937 random(6);
  for (const auto& [name, codec] : {std::pair{"x.npz", ""},
                                    {"x.npz", "GZIP"},
                                    {"x.bin", ""},
                                    {"x.bin", "GZIP"},
                                    {"x.bin", "ZSTD"},
                                    {"x.bin", "THRESHOLD"},
                                    {"x.pb", ""},
                                    {"x.npy.gz", ""},
                                    {"x.csv.gz", ""},
                                    {"x.npy.zst", ""}}) {
    opx::save(path(name), matrix(), {.codec = codec});
    const std::string whole = contents(path(name));
    for (std::size_t size = 4; size < whole.size(); ++size)
      EXPECT_THROW(parsed(whole.substr(0, size)), opx::FormatError) << name << size;
    int refused = 0;
    for (int round = 0; round < 300; ++round) {
      std::string damaged = whole;
      for (int i = 0; i <= round % 3; ++i) damaged[random() % whole.size()] = static_cast<char>(random());
      try {
        parsed(damaged);
      } catch (const opx::FormatError&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 0) << name;
  }
}

TEST_F(Formats, TestTheirChecksums) {
  opx::save(path("x.npz"), opx::array<std::uint8_t>(std::vector<std::uint8_t>(5000, 'x')));
  std::string bytes = contents(path("x.npz"));
  bytes[bytes.rfind("xxxx")] = 'y';
  EXPECT_THAT(parse_refusal(bytes), HasSubstr("CRC"));
}

TEST_F(Formats, ExpandOnlyUpToTheLimit) {
  for (const auto& [name, codec] :
       {std::pair{"x.npy.gz", ""}, {"x.npy.zst", ""}, {"x.npz", "GZIP"}, {"x.bin", "ZSTD"}}) {
    opx::save(path(name), opx::zeros({1000}), {.codec = codec});
    EXPECT_THAT(parse_refusal(contents(path(name)), {.max_expanded_bytes = 3999}),
                HasSubstr("limit of 3999 bytes"))
        << name;
    EXPECT_EQ(opx::load(path(name), {.max_expanded_bytes = 4200}).size(), 1000);
  }
}

TEST_F(Formats, LeaveTheOldFileWholeIfTheDiskFillsOrTheProcessIsKilled) {
  GTEST_FLAG_SET(death_test_style, "fast");
  const fs::path target = file("x.bin", "old");
  const Array x = opx::zeros({10000});
  const auto save_past_size_limit = [&](void (*on_full)(int)) {
    const rlimit limit{4096, 4096};
    setrlimit(RLIMIT_FSIZE, &limit);
    static_cast<void>(std::signal(SIGXFSZ, on_full));
    const bool is_told = refusal([&] { opx::save(target, x); }).find("can't be written") != std::string::npos;
    std::_Exit(is_told ? 0 : 1);
  };
  EXPECT_EXIT(save_past_size_limit(SIG_IGN), testing::ExitedWithCode(0), "");
  EXPECT_EQ(std::distance(fs::directory_iterator(path("")), {}), 1);
  EXPECT_EXIT(save_past_size_limit([](int) { static_cast<void>(std::raise(SIGKILL)); }),
              testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(contents(target), "old");
}

TEST(Onnx, TakesUnpackedFieldsAndRefusesWhatDoesNotFit) {
  EXPECT_THAT(parsed("\x08\2\x10\1\x25\0\0\xC0\x3F\x25\0\0\0\xC0"s).to_vector<float>(), ElementsAre(1.5, -2));
  for (const auto& [bytes, reason] : {std::pair{"\x08\xFF\xFF\xFF\xFF\x7F\x10\1\x4A\0"s, "holds 0 element"},
                                      {"\x10\3\x28\xC8\1"s, "200, which is no i8"},
                                      {"\x10\x11"s, "data_type 17"},
                                      {"\x08\x09\x12\1x"s, "model"},
                                      {"\x10\x08\x32\1\xFF"s, "UTF-8"},
                                      {"\x10\1\x6A\0"s, "another file"}}) {
    EXPECT_THAT(parse_refusal(bytes), HasSubstr(reason));
  }
}

}  // namespace
}  // namespace io_tests::formats
