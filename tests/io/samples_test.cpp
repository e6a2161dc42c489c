// Files that other programs wrote. They and the expected figures come from ../shared/samples/manifest.json.

#include <numeric>
#include <vector>

#include "io/file_fixture.hpp"

namespace io_tests {
namespace {

using opx::DType;
using testing::HasSubstr;

class Samples : public testing::Test {
 protected:
  void SetUp() override {
    if (!fs::exists(sample(""))) GTEST_SKIP() << "the outside sample files aren't at " << sample("");
  }

  static fs::path sample(const std::string& name) { return OPX_SOURCE_DIR "/../shared/samples/" + name; }
};

TEST_F(Samples, LoadWithTheirKnownContents) {
  struct Case {
    std::string name;
    DType dtype;
    opx::Dims shape;
    std::vector<double> first;
    double sum;
  };
  for (const Case& c : std::vector<Case>{
           {"tables/wine_data.csv", DType::f64, {178, 14}, {14.23, 1.71, 2.43, 15.6}, 160142.295999},
           {"tables/wine.npy", DType::f64, {178, 13}, {14.23, 1.71, 2.43, 15.6}, 159975.295999},
           {"tables/breast_cancer.csv", DType::f64, {569, 31}, {17.99, 10.38, 122.8, 1001}, 1056831.4596356},
           {"tables/digits.npy", DType::f64, {1797, 64}, {0, 0, 5, 13}, 561718},
           {"npy/win64python2.npy", DType::f64, {2}, {1, 1}, 2},
           {"npy/big_endian_fortran_f64.npy", DType::f64, {2, 3, 4}, {0, 1, 2, 3}, 276},
           {"npy/bool.npy", DType::boolean, {2, 3, 4}, {1, 0, 1, 0}, 14},
           {"npy/fortran_f64.npy", DType::f64, {4, 4}, {81773592, 81773592, 81773592, 81773592}, 1454821920},
           {"npy/f16.npy", DType::f16, {3, 4}, {0, 1, 2, 3}, 66},
           {"npy/empty_i32.npy", DType::i32, {0, 3}, {}, 0},
           {"npy/scalar_i8.npy", DType::i8, {}, {1}, 1},
       }) {
    SCOPED_TRACE(c.name);
    const opx::Array x = opx::load(sample(c.name));
    EXPECT_EQ(x.dtype(), c.dtype);
    EXPECT_EQ(x.shape(), c.shape);
    std::vector<double> values = x.to_vector<double>();
    EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0), c.sum, 1e-6);
    values.resize(c.first.size());
    EXPECT_EQ(values, c.first);
  }
}

TEST_F(Samples, OfComplexNumbersLoadWithBothParts) {
  const opx::Array x = opx::load(sample("npy/big_endian_c128.npy"));
  EXPECT_EQ(x.dtype(), DType::c128);
  EXPECT_EQ(x.shape(), (opx::Dims{2, 3, 4}));
  const std::vector<std::complex<double>> values = x.to_vector<std::complex<double>>();
  EXPECT_EQ(values.at(3), std::complex<double>(3, -3));
  EXPECT_EQ(std::accumulate(values.begin(), values.end(), std::complex<double>()),
            std::complex<double>(276, -276));
}

TEST_F(Samples, ThatCannotBeLoadedAreRefusedWithTheReason) {
  EXPECT_THAT(load_refusal(sample("tables/penguins.csv")), HasSubstr("line 2, column 1 holds \"Adelie\""));
  EXPECT_THAT(load_refusal(sample("tables/digits.csv.gz")), HasSubstr("gunzip"));
  EXPECT_THAT(load_refusal(sample("npy/two_arrays.npz")), HasSubstr("zip archive"));
  EXPECT_THAT(load_refusal(sample("nd4j/mixed_rank1_f32.bin")), HasSubstr("binary data"));
  EXPECT_THAT(load_refusal(sample("onnx/f32_rank3.pb")), HasSubstr("binary data"));
}

}  // namespace
}  // namespace io_tests
