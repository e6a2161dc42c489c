// These tests build their streams byte by byte, from the format's description.

#include "io/file_fixture.hpp"

namespace io_tests::nd4j {
namespace {

using Numbers = std::vector<std::int64_t>;

constexpr const char* current = "MIXED_DATA_TYPES";

std::string words(const Numbers& numbers, int bytes) {
  std::string text;
  for (const std::int64_t number : numbers) {
    for (int i = bytes; i-- > 0;) text += static_cast<char>(number >> (8 * i));
  }
  return text;
}

std::string str(const std::string& text) { return words({std::ssize(text)}, 2) + text; }

int count_bytes(const std::string& mode) { return mode == current || mode == "LONG_SHAPE" ? 8 : 4; }

std::string head(const std::string& mode, std::int64_t count, const std::string& type) {
  return str(mode) + words({count}, count_bytes(mode)) + str(type);
}

std::string shape(const Numbers& info, const std::string& mode = current) {
  return head(mode, std::ssize(info), count_bytes(mode) == 8 ? "LONG" : "INT") +
         words(info, count_bytes(mode));
}

/// Returns a record of the floats 1.5 and -2.
std::string two_floats(const std::string& mode = current) {
  return head(mode, 2, "FLOAT") + words({0x3FC00000, 0xC0000000}, 4);
}
std::string vector_of(std::int64_t size) { return shape({1, size, 1, 0x2000, 1, 99}); }
std::string example() { return vector_of(2) + two_floats(); }

std::string compressed(const std::string& codec, const std::string& payload, std::int64_t count = 2) {
  return vector_of(count) + head(current, std::ssize(payload), "COMPRESSED") + str(codec) +
         words({std::ssize(payload), 4 * count, count}, 8) + words({1}, 4) + payload;
}

std::string saved(const opx::Array& x, const std::string& codec = "") {
  return written(x, {.format = opx::FileFormat::nd4j, .codec = codec});
}

TEST(Nd4j, WritesTheFormatsExample) {
  EXPECT_EQ(example().size(), 121U);
  EXPECT_EQ(saved(opx::array<float>({1.5, -2})), example());
  EXPECT_EQ(
      saved(opx::array<std::uint16_t>({1, 2, 3, 4, 5, 6}, {2, 3}).transpose()),
      shape({2, 3, 2, 1, 3, 0x810000, 1, 102}) + head(current, 6, "UINT16") + words({1, 2, 3, 4, 5, 6}, 2));
  EXPECT_EQ(saved(opx::array<bool>({true}, {})),
            shape({0, 0x80000, 1, 99}) + head(current, 1, "BOOL") + '\1');
  EXPECT_EQ(saved(opx::zeros({0})), shape({1, 0, 1, 0x2008, 1, 99}) + head(current, 0, "FLOAT"));
}

TEST(Nd4j, ReadsEveryGeneration) {
  for (const char* mode : {"HEAP", "DIRECT", "JAVACPP", "LONG_SHAPE", current})
    EXPECT_THAT(parsed(shape({2, 1, 2, 77, 1, 0, -1, 99}, mode) + two_floats(mode)).to_vector<float>(),
                ElementsAre(1.5, -2));
  EXPECT_THAT(
      parsed(words({2, 1, 2, 2, 1}, 4) + str("float") + str("real") + two_floats("HEAP")).to_vector<float>(),
      ElementsAre(1.5, -2));
}

TEST(Nd4j, GoesByTheStridesAndKnowsEmptyArrays) {
  const std::string six = head(current, 6, "INT") + words({1, 2, 3, 4, 5, 6}, 4);
  EXPECT_THAT(parsed(shape({2, 2, 3, 1, 2, 0, 0, 99}) + six).to_vector<int>(), ElementsAre(1, 3, 5, 2, 4, 6));
  EXPECT_THAT(parsed(shape({1, 2, 5, 0, 0, 99}) + six).to_vector<int>(), ElementsAre(1, 6));
  const opx::Array nothing = parsed(shape({0, 0x4008, 1, 99}));
  EXPECT_EQ(nothing.shape(), opx::Dims{0});
  EXPECT_EQ(nothing.dtype(), DType::f64);
  EXPECT_EQ(parsed(shape({2, 0, 3, 0, 0, 0x2008, 1, 99}) + head(current, 0, "FLOAT")).shape(),
            (opx::Dims{0, 3}));
}

TEST(Nd4j, ReadsAndWritesCompressedRecords) {
  const std::string little = "\0\0\xC0\x3F\0\0\0\xC0"s;
  for (const auto& [codec, payload] :
       {std::pair{"NOOP", little}, {"FLOAT16", "\0\x3E\0\xC0"s}, {"FLOAT8", "\x38\xC0"s}}) {
    EXPECT_THAT(parsed(compressed(codec, payload)).to_vector<float>(), ElementsAre(1.5, -2));
    EXPECT_EQ(saved(opx::array<float>({1.5, -2}), codec), compressed(codec, payload));
    EXPECT_EQ(saved(opx::compress(opx::array<float>({1.5, -2}), codec)), compressed(codec, payload));
  }
  EXPECT_THAT(parsed(compressed("INT16", "\1\0\xFE\xFF"s)).to_vector<float>(), ElementsAre(1, -2));
  EXPECT_THAT(parsed(compressed("THRESHOLD", "\1\0\0\0\2\0\0\0\0\0\x80\x3F\0\0\0\0\xFE\xFF\xFF\xFF"s))
                  .to_vector<float>(),
              ElementsAre(0, -1));
  // Before beta4 there is no type, and NOOP may leave out its size.
  const std::string old = shape({1, 2, 1, 0, 1, 99}, "LONG_SHAPE") + head("JAVACPP", 0, "COMPRESSED") +
                          str("NOOP") + words({0, 8, 2}, 8) + little;
  EXPECT_THAT(parsed(old).to_vector<float>(), ElementsAre(1.5, -2));
}

using Nd4jFile = FileTest;

TEST_F(Nd4jFile, MayHoldSeveralArraysOrADataSet) {
  const auto names_in = [&](const std::string& bytes) {
    std::string names;
    for (const opx::NamedArray& part : opx::load_all(file("x.bin", bytes))) names += part.name + ' ';
    return names;
  };
  EXPECT_EQ(names_in(example() + example()), "arr_0 arr_1 ");
  EXPECT_EQ(names_in('\x33' + example() + example() + example() + "Java's metadata"),
            "features labels labels_mask ");
  EXPECT_EQ(names_in('\5' + example()), "features labels ");
  EXPECT_THAT(parse_refusal('\3' + example() + example(), {.name = "y"}),
              HasSubstr("\"features\", \"labels\""));
}

TEST(Nd4j, RefusesWhatItCannotTrust) {
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  for (const auto& [bytes, reason] : std::vector<std::pair<std::string, std::string>>{
           {vector_of(huge) + head(current, huge, "FLOAT"), "cut short"},
           {vector_of(3) + two_floats(), "doesn't fit"},
           {shape({1, huge, 0, 0, 1, 99}) + two_floats(), "doesn't fit"},
           {shape({1, 2, -1, 0, 1, 99}) + two_floats(), "doesn't fit"},
           {shape({huge}), "rank"},
           {vector_of(2) + head(current, -1, "FLOAT"), "claims"},
           {vector_of(2) + head(current, 2, "INT32"), "\"INT32\""},
           {vector_of(2) + head(current, 2, "UTF8"), "strings"},
           {compressed("LZ4", "ab"), "GZIP, INT16"},
           {compressed("INT8", "abc"), "isn't that of 2"},
           {compressed("GZIP", "abc"), "gzip stream is damaged"},
           {compressed("THRESHOLD", "abcd"), "THRESHOLD"},
           {compressed("THRESHOLD", "", huge), "limit"}}) {
    EXPECT_THAT(parse_refusal(bytes), HasSubstr(reason));
  }
  EXPECT_THAT(refusal<opx::DTypeError>([] { saved(opx::array<std::string>({"a"})); }), HasSubstr(".npy"));
}

}  // namespace
}  // namespace io_tests::nd4j
