// These tests check files that other programs wrote against ../shared/samples/manifest.json.

#include <nlohmann/json.hpp>
#include <numeric>
#include <vector>

#include "io/file_fixture.hpp"

namespace io_tests {
namespace {

using Complex = std::complex<double>;

class Samples : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(sample(""))) GTEST_SKIP() << "the outside sample files aren't at " << sample("");
  }

  static fs::path sample(const std::string& name) { return OPX_SOURCE_DIR "/../shared/samples/" + name; }
};

Complex stated_number(const nlohmann::json& number) {
  return number.is_array() ? Complex(number[0], number[1]) : Complex(number.get<double>());
}

void expect_as_stated(const opx::Array& x, const nlohmann::json& stated) {
  EXPECT_EQ(to_string(x.dtype()), stated["dtype"].get<std::string>());
  EXPECT_EQ(x.shape(), opx::Dims(stated["shape"].get<std::vector<std::int64_t>>()));
  if (x.dtype() == opx::DType::utf8) {
    EXPECT_EQ(x.to_vector<std::string>(), stated["first"].get<std::vector<std::string>>());
    return;
  }
  std::vector<Complex> values = x.to_vector<Complex>();
  for (std::size_t i = 0; i < stated["first"].size(); ++i)
    EXPECT_EQ(values.at(i), stated_number(stated["first"][i]));
  std::erase_if(values, [](Complex value) { return std::isnan(value.real()); });
  EXPECT_LT(std::abs(std::accumulate(values.begin(), values.end(), Complex()) - stated_number(stated["sum"])),
            1e-6);
}

TEST_F(Samples, LoadToTheirStatedValues) {
  const nlohmann::json manifest = nlohmann::json::parse(contents(sample("manifest.json")));
  ASSERT_FALSE(manifest.empty());
  for (const nlohmann::json& entry : manifest) {
    const std::string name = entry["file"];
    SCOPED_TRACE(name);
    opx::LoadOptions options;
    if (name == "tables/penguins.csv")
      options.columns = {"bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"};
    if (entry.contains("arrays")) options.name = opx::load_all(sample(name)).front().name;
    expect_as_stated(opx::load(sample(name), options), entry["expect"]);
    expect_as_stated(parsed(contents(sample(name)), options), entry["expect"]);
    if (!entry.contains("arrays")) continue;
    for (const auto& [member, x] : opx::load_all(sample(name)))
      expect_as_stated(x, entry["arrays"].at(member));
  }
}

TEST_F(Samples, OfTheCurrentND4JAreWrittenAgainByteForByte) {
  for (const char* name : {"nd4j/mixed_100b6_f64.bin", "nd4j/mixed_rank1_f32.bin"})
    EXPECT_EQ(written(opx::load(sample(name)), {.format = opx::FileFormat::nd4j}), contents(sample(name)))
        << name;
}

TEST_F(Samples, WithTextInAColumnAreRefusedWithItsPlace) {
  EXPECT_THAT(load_refusal(sample("tables/penguins.csv")), HasSubstr("line 2, column 1 holds \"Adelie\""));
}

}  // namespace
}  // namespace io_tests
