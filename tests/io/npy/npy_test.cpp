#include <sys/stat.h>

#include <cmath>
#include <cstdint>
#include <thread>
#include <utility>
#include <vector>

#include "io/file_fixture.hpp"

namespace io_tests {
namespace {

using opx::Dims;

const std::string one_to_six = "\1\0\2\0\3\0\4\0\5\0\6\0"s;
const std::string one_to_six_big_endian = "\0\1\0\2\0\3\0\4\0\5\0\6"s;

std::string dictionary(const std::string& descr, const std::string& fortran_order, const std::string& shape) {
  return "{'descr': '" + descr + "', 'fortran_order': " + fortran_order + ", 'shape': " + shape + ", }";
}

/// Returns the bytes of a .npy file, as numpy.lib.format defines them.
std::string npy(std::string header, const std::string& elements, char version = 1) {
  const std::size_t length_size = version == 1 ? 2 : 4;
  while ((8 + length_size + header.size() + 1) % 64 != 0) header += ' ';
  header += '\n';
  std::string bytes = "\x93NUMPY"s + version + '\0';
  for (std::size_t i = 0; i < length_size; ++i) bytes += static_cast<char>(header.size() >> (8 * i));
  return bytes + header + elements;
}

class LoadNpy : public OnEachDevice<FileTest> {
 protected:
  opx::Array load(const std::string& bytes) { return opx::load(file("x.npy", bytes)); }
  std::string refusal_of(const std::string& bytes) { return load_refusal(file("x.npy", bytes)); }

  /// Runs `action` on the path of a pipe that delivers `bytes`.
  template <class Action>
  auto through_pipe(const std::string& bytes, const Action& action) {
    const fs::path pipe = path("pipe");
    EXPECT_EQ(mkfifo(pipe.c_str(), 0600), 0);
    const std::jthread writer([&] { std::ofstream(pipe, std::ios::binary) << bytes; });
    return action(pipe);
  }
};

OPX_RUN_ON_EACH_DEVICE(LoadNpy);

using Save = OnEachDevice<FileTest>;
OPX_RUN_ON_EACH_DEVICE(Save);

TEST_P(LoadNpy, KeepsFortranOrderHoweverTheHeaderIsWritten) {
  const std::string plain = dictionary("<i2", "True", "(2, 3)");
  for (const std::string& bytes : {
           npy(plain, one_to_six),
           npy(plain, one_to_six, 2),
           npy(plain, one_to_six, 3),
           npy(plain + std::string(1000, ' '), one_to_six),
           npy(dictionary(">i2", "True", "(2, 3)"), one_to_six_big_endian),
           npy("{'shape': (2, 3), 'fortran_order': True, 'descr': '<i2'}", one_to_six),
           npy("{u'descr': u'<i2', u'fortran_order': True, u'shape': (2L, 3L), }", one_to_six),
           npy(R"({"descr":"<i2","fortran_order":True,"shape":(2,3,)})", one_to_six),
       }) {
    SCOPED_TRACE(bytes);
    const opx::Array x = load(bytes);
    EXPECT_EQ(x.dtype(), DType::i16);
    EXPECT_EQ(x.device(), GetParam());
    EXPECT_EQ(x.shape(), (Dims{2, 3}));
    EXPECT_EQ(x.strides(), (Dims{1, 2}));
    EXPECT_THAT(x.to_vector<int>(), ElementsAre(1, 3, 5, 2, 4, 6));
  }
}

TEST_P(LoadNpy, GivesOneShareOfTheRows) {
  const fs::path by_rows = file("c.npy", npy(dictionary("<i2", "False", "(3, 2)"), one_to_six));
  const fs::path by_columns = file("f.npy", npy(dictionary(">i2", "True", "(3, 2)"), one_to_six_big_endian));
  EXPECT_THAT(opx::load_rows(by_rows, 0, 2).rows.to_vector<int>(), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(opx::load_rows(by_columns, 1, 2).rows.to_vector<int>(), ElementsAre(3, 6));
  EXPECT_EQ(opx::load_rows(by_rows, 4, 5).rows.shape(), (Dims{0, 2}));
  EXPECT_EQ(opx::load_rows(by_rows, 4, 5).total, 3);
  EXPECT_THROW(opx::load_rows(by_rows, 2, 2), opx::ConfigError);
  EXPECT_THROW(opx::load_rows(file("cut.npy", npy(dictionary("<i2", "False", "(4, 2)"), one_to_six)), 0, 2),
               opx::FormatError);
}

TEST_P(LoadNpy, ReadsVectorsScalarsAndEmptyArraysInEitherOrder) {
  for (const char* order : {"False", "True"}) {
    EXPECT_THAT(load(npy(dictionary("<i2", order, "(6,)"), one_to_six)).to_vector<int>(),
                ElementsAre(1, 2, 3, 4, 5, 6));
    const opx::Array scalar = load(npy(dictionary("<i2", order, "()"), "\7\0"s));
    EXPECT_EQ(scalar.rank(), 0);
    EXPECT_EQ(scalar.item<int>(), 7);
    EXPECT_EQ(load(npy(dictionary("<i2", order, "(0, 3)"), "")).shape(), (Dims{0, 3}));
  }
}

TEST_P(LoadNpy, ReadsEveryDTypeInBothByteOrders) {
  struct Case {
    std::string code;
    DType dtype;
    std::string big_endian;
    double value;
  };
  for (const Case& c : std::vector<Case>{{"b1", DType::boolean, "\1", 1},
                                         {"u1", DType::u8, "\xFE", 254},
                                         {"u2", DType::u16, "\xFF\xFE", 65534},
                                         {"u4", DType::u32, "\1\2\3\4", 0x01020304},
                                         {"u8", DType::u64, "\0\0\1\2\3\4\5\6"s, 0x010203040506},
                                         {"i1", DType::i8, "\xFE", -2},
                                         {"i2", DType::i16, "\xFF\xFE", -2},
                                         {"i4", DType::i32, "\xFF\xFF\xFF\xFE", -2},
                                         {"i8", DType::i64, std::string(7, '\xFF') + "\xFE", -2},
                                         {"f2", DType::f16, "\x3E\0"s, 1.5},
                                         {"f4", DType::f32, "\x3F\xC0\0\0"s, 1.5},
                                         {"f8", DType::f64, "\x3F\xF8\0\0\0\0\0\0"s, 1.5}}) {
    const std::string little_endian(c.big_endian.rbegin(), c.big_endian.rend());
    for (const auto& [descr, element] :
         {std::pair{">" + c.code, c.big_endian}, {"<" + c.code, little_endian}}) {
      const opx::Array x = load(npy(dictionary(descr, "False", "(2,)"), element + element));
      EXPECT_EQ(x.dtype(), c.dtype) << descr;
      EXPECT_THAT(x.to_vector<double>(), ElementsAre(c.value, c.value)) << descr;
    }
  }
}

TEST_P(LoadNpy, SwapsEachPartOfAComplexNumberAndSavesItAgain) {
  for (const auto& [descr, element] : {std::pair{">c8", "\x3F\xC0\0\0\xC0\0\0\0"s},
                                       {"<c8", "\0\0\xC0\x3F\0\0\0\xC0"s},
                                       {">c16", "\x3F\xF8\0\0\0\0\0\0\xC0\0\0\0\0\0\0\0"s},
                                       {"<c16", "\0\0\0\0\0\0\xF8\x3F\0\0\0\0\0\0\0\xC0"s}}) {
    const opx::Array x = load(npy(dictionary(descr, "False", "(1,)"), element));
    EXPECT_EQ(x.dtype(), element.size() == 8 ? DType::c64 : DType::c128) << descr;
    EXPECT_EQ(x.item<std::complex<double>>(), std::complex<double>(1.5, -2)) << descr;
    if (descr[0] == '>') continue;
    opx::save(path("again.npy"), x);
    EXPECT_THAT(contents(path("again.npy")), AllOf(HasSubstr(descr), testing::EndsWith(element)));
  }
}

TEST_P(LoadNpy, StoresEveryTrueByteAsOne) {
  const opx::Array x = load(npy(dictionary("|b1", "False", "(4,)"), "\0\1\2\xFF"s));
  EXPECT_EQ(std::string(reinterpret_cast<const char*>(x.data<const bool>()), 4), "\0\1\1\1"s);
}

TEST_P(LoadNpy, NeverPanics) {
  const opx::ModeScope panic(opx::Mode::any_panic);
  const opx::Array x = load(npy(dictionary(">f2", "False", "(2,)"), "\x7E\0\x7C\0"s));
  EXPECT_TRUE(std::isnan(x.at<float>({0})));
  EXPECT_TRUE(std::isinf(x.at<float>({1})));
}

TEST_P(LoadNpy, NamesTheKindOfAnUnsupportedDType) {
  for (const auto& [descr, words] : {std::pair{"|O", "Python objects"},
                                     {"<c32", "<c32"},
                                     {"<U0", "<U0"},
                                     {"<M8[ns]", "dates"},
                                     {"<f16", "<f16"},
                                     {"", "dtype"}}) {
    EXPECT_THAT(refusal_of(npy(dictionary(descr, "False", "(0,)"), "")), HasSubstr(words));
  }
  EXPECT_THAT(refusal_of(npy("{'descr': [('a', '<i2')], 'fortran_order': False, 'shape': (6,)}", one_to_six)),
              HasSubstr("structured"));
}

TEST_P(LoadNpy, RefusesADamagedHeader) {
  for (const std::string& header : {
           dictionary("<i2", "1", "(6,)"),
           dictionary("<i2", "False", "(-6,)"),
           dictionary("<i2", "False", "(2 3)"),
           dictionary("<i2", "False", "(6.0,)"),
           dictionary("<i2", "False", "(18446744073709551622,)"),
           dictionary("<i2", "False", "(4294967296, 4294967296)"),
           dictionary("<i2", "False", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,6)"),
           dictionary("<i2", "False", "(6,), 'shape': (3,)"),
           dictionary("<i2", "False", "(6,), 'scale': 2"),
           dictionary("<i2", "False", "(6,)") + " x",
           "{'descr': '<i2', 'shape': (6,)}"s,
           "{'descr': '<i2"s,
           ""s,
       }) {
    EXPECT_THAT(refusal_of(npy(header, one_to_six)), HasSubstr(".npy header")) << header;
  }
  EXPECT_THAT(refusal_of(npy(dictionary("<i2", "False", "(6,)"), one_to_six, 4)),
              HasSubstr("version is 4.0"));
  EXPECT_THAT(refusal_of("\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s), HasSubstr("the limit is 65535"));
}

TEST_P(LoadNpy, RefusesAFileCutAtAnyByte) {
  const std::string whole = npy(dictionary("<i2", "False", "(6,)"), one_to_six);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(load(whole.substr(0, size)), opx::FormatError) << size;
  }
}

TEST_P(LoadNpy, RefusesAHugeClaimBeforeTakingMemory) {
  const std::string petabytes = npy(dictionary("<f8", "False", "(1000000000000000,)"), one_to_six);
  const auto names_both_sizes = HasSubstr("8000000000000000 bytes, but only 12");
  EXPECT_THAT(refusal_of(petabytes), names_both_sizes);
  EXPECT_THAT(through_pipe(petabytes, load_refusal), names_both_sizes);
}

TEST_P(LoadNpy, ReadsAPipe) {
  std::string elements;
  for (int i = 0; i < 200000; ++i) elements += static_cast<char>(i % 101);
  const opx::Array x = through_pipe(npy(dictionary("|i1", "False", "(200000,)"), elements),
                                    [](const fs::path& pipe) { return opx::load(pipe); });
  EXPECT_EQ(x.to_vector<std::int8_t>(), std::vector<std::int8_t>(elements.begin(), elements.end()));
}

TEST_P(LoadNpy, GoesByContentButTrustsNoFileThatIsWronglyNamedNpy) {
  EXPECT_EQ(opx::load(file("x.csv", npy(dictionary("<i2", "False", "(6,)"), one_to_six))).dtype(),
            DType::i16);
  EXPECT_THAT(refusal_of("1,2\n3,4\n"), HasSubstr("a .npy file starts with"));
  EXPECT_THAT(refusal_of("\x93NUMPX" + npy(dictionary("<i2", "False", "(6,)"), one_to_six).substr(6)),
              HasSubstr("NUMPX"));
}

TEST_P(LoadNpy, NamesOtherKindsOfFile) {
  for (const auto& [bytes, words] : {std::pair{"\x1F\x8B\x08"s, "gzip"},
                                     {"PK\3\4"s, "zip archive"},
                                     {"\377\3761\0"s, "UTF-16"},
                                     {"1\0,\0"s, "UTF-16"},
                                     {"\x80\4\x95"s, "pickle"},
                                     {"\177ELF\2\1"s, "binary"},
                                     {""s, "empty"}}) {
    EXPECT_THAT(load_refusal(file("x", bytes)), HasSubstr(words));
  }
}

TEST_P(LoadNpy, NamesTheFileTheCallerAndTheSystemsReason) {
  const std::string message = refusal([&] { opx::load(path("absent.npy"), {}, {"app.cpp", 7, "main"}); });
  EXPECT_THAT(message, AllOf(HasSubstr("absent.npy\") at app.cpp:7: "), HasSubstr("No such file")));
  EXPECT_THAT(load_refusal(path("")), HasSubstr("Is a directory"));
}

TEST(StoredFormat, ANpyFileSavedByVersion01StillLoads) {
  const opx::Array x = opx::load(OPX_SOURCE_DIR "/tests/formats/f32_fortran_0.1.npy");
  EXPECT_EQ(x.dtype(), DType::f32);
  EXPECT_EQ(x.shape(), (Dims{3, 2}));
  EXPECT_EQ(x.order(), opx::Order::f);
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(0.5, 4, -2, 5, 3, 6.25));
}

TEST_P(Save, WritesTheBytesThatTheFormatDefines) {
  const opx::Array x = opx::array<std::int16_t>({1, 2, 3, 4, 5, 6}, {2, 3});
  for (const auto& [view, expected] : std::vector<std::pair<opx::Array, std::string>>{
           {x, npy(dictionary("<i2", "False", "(2, 3)"), one_to_six)},
           {x.transpose(), npy(dictionary("<i2", "True", "(3, 2)"), one_to_six)},
           {x.tad(1, {1}), npy(dictionary("<i2", "False", "(3,)"), "\4\0\5\0\6\0"s)},
           {x.slice(1, {.step = -2}), npy(dictionary("<i2", "False", "(2, 2)"), "\3\0\1\0\6\0\4\0"s)},
           {x.slice(0, {.stop = 0}), npy(dictionary("<i2", "False", "(0, 3)"), "")},
           {opx::array<std::uint8_t>({7}).broadcast_to({3}),
            npy(dictionary("|u1", "False", "(3,)"), "\7\7\7")},
           {opx::array<bool>({true}, {}), npy(dictionary("|b1", "False", "()"), "\1")},
           {opx::array<float>({1.5F}), npy(dictionary("<f4", "False", "(1,)"), "\0\0\xC0\x3F"s)},
       }) {
    opx::save(path("x.npy"), view);
    EXPECT_EQ(contents(path("x.npy")), expected);
  }
}

TEST_P(Save, AddsNoExtension) {
  opx::save(path("weights"), opx::array<int>({1}));
  EXPECT_TRUE(fs::exists(path("weights")));
  EXPECT_FALSE(fs::exists(path("weights.npy")));
}

TEST_P(Save, LeavesTheOldFileWhenItRefuses) {
  for (const char* name : {"x.h5", "x.XLSX", "x.json.gz"}) {
    EXPECT_THAT(refusal([&] { opx::save(file(name, "old"), opx::array<int>({1})); }),
                HasSubstr("doesn't write"));
    EXPECT_EQ(contents(path(name)), "old");
  }
  const opx::Array bf16 = opx::zeros({2}, {.dtype = DType::bf16});
  EXPECT_THAT(refusal<opx::DTypeError>([&] { opx::save(file("x.npy", "old"), bf16); }), HasSubstr("astype"));
  EXPECT_EQ(contents(path("x.npy")), "old");
}

TEST_P(Save, NamesTheSystemsReason) {
  EXPECT_THAT(refusal([&] { opx::save(path("absent/x.npy"), opx::array<int>({1})); }),
              AllOf(HasSubstr("absent/x.npy\", i32[1])"), HasSubstr("No such file")));
}

}  // namespace
}  // namespace io_tests
