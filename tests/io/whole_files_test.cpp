// A binary file is read whole, or refused.

#include "io/file_fixture.hpp"

namespace io_tests::whole_files {
namespace {

using opx::FileFormat;

using WholeFiles = OnEachDevice<FileTest>;
OPX_RUN_ON_EACH_DEVICE(WholeFiles);

std::vector<std::string> names_in(const fs::path& path) {
  std::vector<std::string> names;
  for (const auto& [name, x] : opx::load_all(path)) names.push_back(name);
  return names;
}

TEST_P(WholeFiles, ArraysThatLieEndToEndAreAllSeen) {
  for (const char* name : {"x.npy", "x.npy.gz", "x.npy.zst", "x.bin", "x.bin.gz"}) {
    SCOPED_TRACE(name);
    opx::save(path(name), opx::array<double>({1, 2}));
    const std::string first = contents(path(name));
    opx::save(path(name), opx::array<float>({3, static_cast<float>(nan), 5}));
    const fs::path both = file(name, first + contents(path(name)));

    const std::vector<opx::NamedArray> arrays = opx::load_all(both);
    ASSERT_EQ(arrays.size(), 2U);
    EXPECT_THAT(arrays[0].array.to_vector<double>(), ElementsAre(1, 2));
    EXPECT_THAT(arrays[1].array.to_vector<double>(), ElementsAre(3, testing::IsNan(), 5));
    EXPECT_EQ(opx::load(both, {.name = "arr_1"}).size(), 3);
    const auto lists_both = HasSubstr("2 arrays: \"arr_0\", \"arr_1\"");
    EXPECT_THAT(load_refusal(both), lists_both);
    EXPECT_THAT(parse_refusal(contents(both)), lists_both);
    EXPECT_THAT(refusal([&] { opx::load_rows(both, 0, 2); }), lists_both);
  }
}

TEST_P(WholeFiles, LoadOfAnArchiveOfSeveralArraysNeedsAName) {
  opx::save_all(path("x.npz"), {{"w", opx::ones({2})}, {"b", opx::ones({3})}});
  EXPECT_THAT(load_refusal(path("x.npz")), AllOf(HasSubstr("\"w\", \"b\""), HasSubstr("option name")));
  EXPECT_EQ(opx::load(path("x.npz"), {.name = "b"}).size(), 3);
  opx::save_all(path("x.npz"), {{"w", opx::ones({2})}});
  EXPECT_EQ(opx::load(path("x.npz")).size(), 2);
}

TEST_P(WholeFiles, BytesAfterTheLastArrayAreRefused) {
  for (const FileFormat format : {FileFormat::npy, FileFormat::npz, FileFormat::nd4j, FileFormat::onnx}) {
    const fs::path longer =
        file("x", written(opx::array<float>({1, 2}), {.format = format}) + "\0\0\xC0\x7F"s);
    EXPECT_THROW(opx::load_all(longer), opx::FormatError) << static_cast<int>(format);
    EXPECT_THROW(opx::load_rows(longer, 0, 1), opx::FormatError) << static_cast<int>(format);
  }
  const std::string data_set = '\1' + written(opx::ones({2}), {.format = FileFormat::nd4j});
  EXPECT_THAT(names_in(file("x.bin", data_set)), ElementsAre("features"));
  EXPECT_THAT(parse_refusal(data_set + data_set), HasSubstr("follow its DataSet"));
}

TEST_P(WholeFiles, JoinedArchivesAndTensorsAreRefused) {
  for (const FileFormat format : {FileFormat::npz, FileFormat::onnx}) {
    const std::string both = written(opx::array<int>({1}, {}), {.format = format}) +
                             written(opx::array<int>({2}, {}), {.format = format});
    EXPECT_THAT(parse_refusal(both), HasSubstr("end to end"));
    EXPECT_THAT(load_refusal(file("x", both)), HasSubstr("end to end"));
  }
  // The bytes are a float scalar with 1.5 in float_data, and -2 in raw_data.
  EXPECT_THAT(parse_refusal("\x10\1\x25\0\0\xC0\x3F\x4A\4\0\0\0\xC0"s), HasSubstr("both in raw_data"));
}

TEST_P(WholeFiles, ADTypeThatCannotHoldAValueIsRefusedWithItsIndex) {
  const auto refusal_as = [](const Array& x, DType dtype) {
    return parse_refusal(written(x, {}), {.dtype = dtype});
  };
  for (const auto& [value, dtype, text] : {std::tuple{300.0, DType::u8, "300"},
                                           {-5.0, DType::u64, "-5"},
                                           {nan, DType::i32, "nan"},
                                           {inf, DType::i64, "inf"},
                                           {1.5, DType::i16, "1.5"},
                                           {2.0, DType::boolean, "2"},
                                           {1e6, DType::f16, "1000000"},
                                           {-1e300, DType::c64, "-1e+300"}}) {
    const Array x = opx::array<double>({0, 1, value, 1, 0, 1}, {2, 3});
    const auto names_value = HasSubstr("is "s + text + ", which " + to_string(dtype) + " can't hold");
    EXPECT_THAT(refusal_as(x, dtype), AllOf(HasSubstr("element [0, 2]"), names_value));
    EXPECT_THAT(refusal_as(x.transpose(), dtype), HasSubstr("element [2, 0]"));
  }
  EXPECT_THAT(refusal_as(opx::array<std::uint64_t>({UINT64_MAX}), DType::i64),
              HasSubstr("18446744073709551615"));
  EXPECT_THAT(refusal_as(opx::array<std::complex<double>>({{1, 2}}), DType::f64), HasSubstr("(1, 2)"));
  EXPECT_THAT(parsed(written(opx::array<double>({255, -0.0}), {}), {.dtype = DType::u8}).to_vector<int>(),
              ElementsAre(255, 0));
  EXPECT_EQ(parsed(written(opx::array<double>({0.1}), {}), {.dtype = DType::f32}).item<float>(), 0.1F);
}

using LargeFiles = FileTest;

TEST_F(LargeFiles, AnIdentityMatrixLoadsHoweverWellItPacks) {
  const Array identity = opx::eye(5000);
  for (const auto& [name, codec] : {std::pair{"x.npy.gz", ""}, {"x.npy.zst", ""}, {"x.bin", "ZSTD"}}) {
    opx::save(path(name), identity, {.codec = codec});
    const Array x = opx::load(path(name));
    EXPECT_EQ(x.shape(), (opx::Dims{5000, 5000}));
    EXPECT_EQ(x.at<float>({4999, 4999}), 1);
    EXPECT_EQ(x.at<float>({4999, 4998}), 0);
  }
}

}  // namespace
}  // namespace io_tests::whole_files
