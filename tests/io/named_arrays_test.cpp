#include "io/file_fixture.hpp"

namespace io_tests::named_arrays {
namespace {

using ArraysByName = FileTest;

opx::NamedArrays layers() {
  opx::NamedArrays arrays;
  for (int layer = 0; layer < 12; ++layer) {
    const std::string name =
        "transformer.encoder.layer." + std::to_string(layer) + ".attention.output.weight";
    arrays.push_back({name, opx::full({1}, layer)});
  }
  return arrays;
}

TEST_F(ArraysByName, AreFoundInOneCallAndShareTheirElements) {
  opx::save_all(path("x.npz"), {{"a.b", opx::ones({2})}, {"c", opx::ones({3})}});
  const auto weights = opx::load_all(path("x.npz"));
  weights["a.b"] += 1;
  EXPECT_THAT(weights.at("a.b").to_vector<float>(), ElementsAre(2, 2));
  EXPECT_EQ(weights["c"s].size(), 3);
  EXPECT_EQ(weights[std::string_view("c")].size(), 3);
  EXPECT_TRUE(weights.contains("c"));
  EXPECT_FALSE(weights.contains("a"));
}

TEST_F(ArraysByName, AreStillAVector) {
  opx::save_all(path("x.npz"), layers());
  std::vector<opx::NamedArray> vector = opx::load_all(path("x.npz"));
  auto arrays = opx::load_all(path("x.npz"));
  arrays[0].name = "first";
  EXPECT_EQ(arrays.at(0).name, "first");
  vector.pop_back();
  arrays = vector;
  EXPECT_EQ(arrays.size(), 11U);
  EXPECT_EQ((vector.empty() ? vector : opx::load_all(path("x.npz"))).size(), 12U);
  arrays = {};
  EXPECT_TRUE(arrays.empty());
}

TEST_F(ArraysByName, AWrongNameGetsTheCallersLineAndTheNearestNames) {
  const opx::NamedArrays weights = layers();
  const auto names_layer_7 = HasSubstr("12 names are: \"" + weights[7].name + '"');
  const std::string place = "named_arrays_test.cpp:" + std::to_string(__LINE__ + 1);
  const std::string message = refusal([&] { return weights["layer.7.attention.output.weight"]; });
  EXPECT_THAT(message, AllOf(HasSubstr(place), names_layer_7));
  const std::string misspelt = "transformer.encoder.layer.7.atention.output.wieght";
  EXPECT_THAT(refusal([&] { return weights.at(misspelt); }), names_layer_7);
  opx::save_all(path("x.safetensors"), weights);
  EXPECT_THAT(refusal([&] { opx::load(path("x.safetensors"), {.name = misspelt}); }), names_layer_7);
  EXPECT_THAT(refusal([] { return opx::NamedArrays()["w"]; }), HasSubstr("nor any other"));
  const opx::NamedArrays twice{weights[0], weights[0]};
  EXPECT_THAT(refusal([&] { return twice[weights[0].name]; }), HasSubstr("several"));
}

}  // namespace
}  // namespace io_tests::named_arrays
