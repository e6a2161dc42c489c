// tests/tools/peers_test.py exchanges files with the safetensors library.

#include <random>

#include "io/file_fixture.hpp"
#include "support/profile.hpp"

namespace io_tests::safetensors {
namespace {

using Safetensors = OnEachDevice<FileTest>;
OPX_RUN_ON_EACH_DEVICE(Safetensors);
using SafetensorsFiles = FileTest;

const opx::LoadOptions as_safetensors{.format = opx::FileFormat::safetensors};

std::string length_of(std::uint64_t length) {
  return {reinterpret_cast<const char*>(&length), sizeof length};
}

std::string file_of(const std::string& header, const std::string& data = "") {
  return length_of(header.size()) + header + data;
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":[)" + shape + R"(],"data_offsets":[)" +
         offsets + "]}";
}

std::int64_t bytes_read_so_far() {
  std::string label;
  std::int64_t bytes = -1;
  std::ifstream("/proc/self/io") >> label >> bytes;
  return bytes;
}

TEST_P(Safetensors, KeepNamesOrderDTypesAndShapes) {
  const Array matrix = opx::array<float>({0.5, 4, 2, 5, 0, 6}, {3, 2});
  std::vector<opx::NamedArray> arrays{{"odd \"\\\n\0/é"s, matrix.slice(0, {.step = -2}).transpose()},
                                      {"scalar", opx::array<double>({7}, {})},
                                      {"empty", opx::zeros({0, 3})}};
  for (const DType dtype :
       {DType::boolean, DType::u8, DType::u16, DType::u32, DType::u64, DType::i8, DType::i16, DType::i32,
        DType::i64, DType::f16, DType::bf16, DType::f64, DType::c64})
    arrays.push_back({to_string(dtype), matrix.astype(dtype)});
  for (const char* name : {"x.safetensors", "x.safetensors.zst"}) {
    opx::save_all(path(name), arrays);
    const opx::NamedArrays back = opx::load_all(path(name));
    ASSERT_EQ(back.size(), arrays.size());
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const Array& x = arrays[i].array;
      EXPECT_EQ(back[i].name, arrays[i].name);
      for (const Array& y : {back[i].array, opx::load(path(name), {.name = arrays[i].name})}) {
        EXPECT_EQ(y.device(), GetParam());
        EXPECT_EQ(y.dtype(), x.dtype());
        EXPECT_EQ(y.shape(), x.shape());
        EXPECT_EQ(y.to_vector<std::complex<double>>(), x.to_vector<std::complex<double>>());
      }
    }
  }
  opx::save_all(path("none.safetensors"), {});
  EXPECT_TRUE(opx::load_all(path("none.safetensors")).empty());
}

TEST_F(SafetensorsFiles, AreWrittenPaddedWithTheWidestElementsFirst) {
  opx::save_all(path("x.safetensors"),
                {{"b", opx::array<std::uint8_t>({9})}, {"", opx::array<float>({1.5}, {})}});
  EXPECT_EQ(contents(path("x.safetensors")),
            file_of(R"({"__metadata__":{"format":"pt"},)" + entry("b", "U8", "1", "4,5") + ',' +
                        entry("arr_1", "F32", "", "0,4") + "}    ",
                    "\0\0\xC0\x3F\x09"s));
}

TEST_F(SafetensorsFiles, ThatWereStoredStillLoad) {
  const auto arrays = opx::load_all(OPX_SOURCE_DIR "/tests/formats/arrays-0.2/mixed.safetensors");
  EXPECT_EQ(arrays["layer.weight"].dtype(), DType::bf16);
  EXPECT_THAT(arrays["layer.weight"].to_vector<float>(), ElementsAre(0.5, 4, -2, 5, 3, 6.25));
  EXPECT_EQ(arrays["steps"].item<std::int64_t>(), -7);
}

TEST_F(SafetensorsFiles, AreReadInEveryFormThatTheFormatAllows) {
  const std::string header =
      R"({ "late": {"data_offsets": [3, 7], "note": [{"shape": [1.5, null]}], "shape": [],
      "dtype": "F32"}, "__metadata__": {"format": "pt", "author": "x"}, )" +
      entry("\\u00e9", "BOOL", "3", "0,3") + ',' + entry("", "I8", "0", "3,3") + "} \n";
  std::string warning;
  const auto arrays = opx::load_all(file("any", file_of(header, "\0\2\xFF\0\0\xC0\x3F"s)),
                                    {.on_warning = [&](const std::string& text) { warning = text; }});
  EXPECT_EQ(arrays[0].array.item<float>(), 1.5);
  EXPECT_EQ(written(arrays["é"], {.format = opx::FileFormat::raw}), "\0\1\1"s);
  EXPECT_EQ(arrays["arr_2"].size(), 0);
  EXPECT_THAT(warning, HasSubstr("__metadata__ is skipped: \"author\"."));
  EXPECT_TRUE(opx::load_all(file("x.safetensors", file_of(R"( {"__metadata__":null})"))).empty());
}

TEST_F(SafetensorsFiles, AreRecognisedWhateverTheirLengthLooksLike) {
  // These lengths begin as a gzip file, a pickle and an ONNX tensor do.
  for (const std::size_t length : {0x8B1F, 0x280, 0x108}) {
    std::string header = '{' + entry("w", "U8", "", "0,1") + '}';
    header.resize(length, ' ');
    EXPECT_EQ(parsed(file_of(header, "\7")).item<int>(), 7) << length;
  }
}

TEST_F(SafetensorsFiles, NameATensorOfADTypeThatOpxLacksAndGiveTheOthers) {
  const fs::path target =
      file("x", file_of('{' + entry("q", "F8_E4M3", "2", "0,2") + ',' + entry("p", "F4", "2", "2,3") + ',' +
                            entry("q/scale", "U8", "", "3,4") + '}',
                        "abc\7"));
  EXPECT_THAT(refusal([&] { opx::load_all(target); }), HasSubstr("\"q\" has the dtype \"F8_E4M3\""));
  EXPECT_EQ(opx::load(target, {.name = "q/scale"}).item<int>(), 7);
  EXPECT_THAT(load_refusal(target), HasSubstr("3 arrays"));
  EXPECT_THAT(refusal([&] { opx::load(target, {.name = "r"}); }), HasSubstr("\"q\", \"p\", \"q/scale\""));
}

TEST_F(SafetensorsFiles, GiveOneTensorWithoutReadingTheOthers) {
  const Array large = opx::zeros({1 << 20});
  opx::save_all(path("x.safetensors"), {{"a", large}, {"b", opx::array<float>({3})}, {"c", large}});
  const std::int64_t before = bytes_read_so_far();
  EXPECT_EQ(opx::load(path("x.safetensors"), {.name = "b"}).item<float>(), 3);
  if (before < 0) GTEST_SKIP() << "this kernel doesn't count the bytes that a process reads";
  EXPECT_LT(bytes_read_so_far() - before, 1 << 20);
}

TEST_P(Safetensors, OfAMiddleSizeShareBlocksAndStayApart) {
  constexpr std::int64_t size = (1 << 20) + 1;
  std::vector<opx::NamedArray> saved;
  saved.reserve(35);
  for (int i = 0; i < 35; ++i)
    saved.push_back({"", opx::array<std::uint8_t>(std::vector<std::uint8_t>(size, i))});
  opx::save_all(path("x.safetensors"), saved);
  const opx::ModeScope recorded(opx::Mode::all);
  auto arrays = opx::load_all(path("x.safetensors"));
  if (GetParam() == opx::Device::cpu()) {
    EXPECT_EQ(opx_test::total(opx_test::profile().at("memory"), "held_bytes"), 35 * size);
    EXPECT_EQ(arrays[1].array.data<std::uint8_t>(), arrays[0].array.data<std::uint8_t>() + size + 63);
  }
  for (int i = 0; !arrays.empty(); ++i, arrays.erase(arrays.begin())) {
    EXPECT_EQ(arrays[0].array.at<int>({0}), i);
    EXPECT_EQ(arrays[0].array.at<int>({size - 1}), i);
  }
}

TEST_F(SafetensorsFiles, WithADamagedHeaderAreRefusedWithTheReason) {
  const auto one = [](const std::string& shape, const std::string& offsets) {
    return file_of('{' + entry("w", "U8", shape, offsets) + '}', "abcd");
  };
  const auto two = [](const std::string& name, const std::string& shape, const std::string& offsets) {
    return file_of('{' + entry("w", "U8", "2", "0,2") + ',' + entry(name, "U8", shape, offsets) + '}',
                   "abcd");
  };
  std::string axes = "1";
  for (int axis = 1; axis < 33; ++axis) axes += ",1";
  const std::vector<std::pair<std::string, const char*>> cases{
      {"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"},
      {"\n<!doctype html>\n<html>", "web page"},
      {length_of(100'000'001) + "{}", "the limit is 100000000"},
      {length_of(UINT64_MAX) + "{}", "the limit is 100000000"},
      {length_of(100'000'000) + "{}", "cut short"},
      {file_of(""), "isn't JSON"},
      {file_of("{}\0"s), "isn't JSON"},
      {file_of("{}{}"), "isn't JSON"},
      {file_of("{\"\xFF\":1}"), "UTF-8"},
      {file_of("[]"), "no JSON object"},
      {file_of(R"({"a\u001b\n":[]})"), R"("a\x1b\x0a" is no JSON object)"},
      {file_of(R"({"w":{"x":)" + std::string(100'000, '[')), "nests"},
      {file_of(R"({"__metadata__":{"a":1}})"), "object of strings"},
      {file_of(R"({"__metadata__":{},"__metadata__":{}})"), "twice"},
      {file_of(R"({"w":{"shape":[],"shape":[]}})"), "shape twice"},
      {file_of(R"({"w":{"dtype":1}})"), "a string"},
      {file_of(R"({"w":{}})"), "lacks"},
      {one("4", "0"), "lacks"},
      {one("4", "0,4,4"), "two whole numbers"},
      {one("4", "0,18446744073709551615"), "two whole numbers"},
      {one("-4", "0,4"), "whole numbers"},
      {one("4.0", "0,4"), "whole numbers"},
      {one("[4]", "0,4"), "whole numbers"},
      {one(axes, "0,1"), "more than 32 axes"},
      {one("4294967296,4294967296", "0,0"), "too large"},
      {one("4", "4,0"), "end before they begin"},
      {one("3", "0,4"), "u8[3] takes 3 bytes"},
      {one("1099511627776", "0,1099511627776"), "pass the file's end"},
      {one("3", "0,3"), "more bytes after"},
      {two("v", "3", "1,4"), "overlap those of \"w\""},
      {two("v", "1", "3,4"), "gap after byte 2"},
      {two("\\u0077", "2", "2,4"), "two tensors are named \"w\""}};
  for (const auto& [bytes, reason] : cases) {
    EXPECT_THAT(load_refusal(file("x.safetensors", bytes)), HasSubstr(reason));
    EXPECT_THAT(parse_refusal(bytes, as_safetensors), HasSubstr(reason));
    // The size of what is unpacked isn't known beforehand.
    const std::vector<std::uint8_t> raw(bytes.begin(), bytes.end());
    opx::save(path("x.safetensors.gz"), opx::array<std::uint8_t>(raw), {.format = opx::FileFormat::raw});
    EXPECT_THAT(load_refusal(path("x.safetensors.gz")),
                testing::AnyOf(HasSubstr(reason), HasSubstr("past the limit")));
  }
}

TEST_F(SafetensorsFiles, NoticeACutAnywhereAndSurviveAnyDamage) {
  const std::string whole = contents(OPX_SOURCE_DIR "/tests/formats/arrays-0.2/mixed.safetensors");
  const opx::LoadOptions options{.name = "steps", .format = opx::FileFormat::safetensors};
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_THROW(parsed(whole.substr(0, size), options), opx::FormatError) << size;
  std::mt19937 random(16);
  constexpr std::string_view likely = "0123456789-,:[]{}\" ";
  int loaded = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = whole;
    for (int i = 0; i <= round % 3; ++i)
      damaged[random() % whole.size()] =
          round % 2 == 0 ? likely[random() % likely.size()] : static_cast<char>(random());
    if (!opx_test::thrown_by<opx::FormatError>([&] { parsed(damaged, options); })) ++loaded;
  }
  EXPECT_THAT(loaded, AllOf(testing::Gt(0), testing::Lt(1000)));
}

TEST_F(SafetensorsFiles, RefuseWhatTheyCannotHoldAndWriteNothing) {
  const Array x = opx::ones({2});
  const auto saving = [&](const std::vector<opx::NamedArray>& arrays) {
    return refusal<opx::Error>([&] { opx::save_all(path("x.safetensors"), arrays); });
  };
  EXPECT_THAT(saving({{"w", x}, {"w", x}}), HasSubstr("two arrays"));
  EXPECT_THAT(saving({{"__metadata__", x}}), HasSubstr("reserves"));
  EXPECT_THAT(saving({{"\xFF", x}}), HasSubstr("UTF-8"));
  EXPECT_THAT(saving({{"z", x.astype(DType::c128)}}), HasSubstr("\"z\" is c128"));
  EXPECT_THAT(saving({{"t", opx::array<std::string>({"ab", "c", "d"})}}), HasSubstr("\"t\" is utf8"));
  EXPECT_THAT(saving({{"none", Array()}}), HasSubstr("save"));
  EXPECT_THROW(opx::save(path("x.safetensors"), x, {.codec = "GZIP"}), opx::ConfigError);
  EXPECT_FALSE(fs::exists(path("x.safetensors")));
}

}  // namespace
}  // namespace io_tests::safetensors
