#include <fstream>
#include <functional>
#include <tuple>

#include "support/messages.hpp"
#include "support/profile.hpp"

namespace opx_test {
namespace {

namespace fs = std::filesystem;

class Dump : public Panicking {
 protected:
  void SetUp() override {
    Panicking::SetUp();
    root = new_folder();
    opx::set_panic({.dump = root / "new" / "dumps"});
  }
  void TearDown() override {
    fs::remove_all(root);
    Panicking::TearDown();
  }

  static fs::path folder_of(const opx::Panic& panic) {
    const std::string line = line_of(panic, "dump") + ';';
    return line.size() < 10 ? "" : line.substr(10, line.find(';') - 10);
  }

  fs::path root;
};

OPX_RUN_ON_EACH_DEVICE(Dump);

TEST_P(Dump, ReplaysToTheSamePanicOnEitherDevice) {
  const Array x = opx::array<double>({1e200, -1, 0, 1e200, 2, 3}, {2, 3});
  const Array gaps = opx::array<double>({1, nan, 3});
  const opx::linalg::SparseVector sparse{opx::array<std::int64_t>({1}), opx::array<double>({1e200}), 3};
  const std::vector<std::function<void()>> calls{
      [&] { opx::log(x.transpose()); },
      [&] { opx::divide(1e-3F, x.slice(1, {.step = -1})); },
      [&] { opx::log(x.astype(DType::i8).astype(DType::bf16)); },
      [&] { gaps.astype(DType::c128) * std::complex<long double>(0.1L, 3); },
      [&] { static_cast<void>(x.astype(DType::f16)); },
      [&] { opx::leaky_relu(-x, {.alpha = 1e200}); },
      [&] { opx::var(x, {.axes = {1}, .keep_dims = true, .ddof = 3}); },
      [&] { opx::cumprod(x, {.axis = 0, .reverse = true}); },
      [&] { opx::dot(x, x, {.all_pairs = true}); },
      [&] {
        opx::replace_where(x, !opx::cond::less(2) && opx::cond::eps_not_equals(3, 0.5), nan,
                           {.out = x.copy()});
      },
      [&] {
        opx::linalg::syrk(
            x, {.uplo = opx::Uplo::upper, .trans = true, .out = opx::zeros({3, 3}, {.dtype = DType::f64})});
      },
      [&] { opx::linalg::scal(sparse, {.alpha = 1e200}); },
      [&] { opx::lognormal({100}, {.loc = 80, .scale = 10}); },
      [&] { opx::check(gaps, "gaps"); }};
  for (const auto& call : calls) {
    const opx::Panic panic = panic_of(call);
    for (const opx::Device device : {opx::Device::cpu(), GetParam()}) {
      const opx::Replay again = opx::replay(folder_of(panic), {.device = device});
      ASSERT_TRUE(again.panic) << panic.what();
      EXPECT_EQ(line_of(*again.panic, "first"), line_of(panic, "first"));
      EXPECT_EQ(again.panic->nan_count(), panic.nan_count()) << panic.what();
      EXPECT_EQ(again.panic->inf_count(), panic.inf_count()) << panic.what();
      EXPECT_THAT(line_of(*again.panic, "op"), HasSubstr("on " + opx::to_string(device)));
      EXPECT_THAT(again.recorded, HasSubstr(line_of(panic, "at")));
      EXPECT_THAT(again.overwritten, testing::IsEmpty());
    }
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(root / "new" / "dumps"), {}), std::ssize(calls));
  EXPECT_EQ(total(profile().at("panics"), "count"), std::ssize(calls))
      << "a replay is no panic of the program's";
}

TEST_P(Dump, HoldsTheOperandsAsNpyOnceForEachSite) {
  const Array x = opx::array<float>({1, 0, 3});
  const opx::Panic panic = panic_of([&] { opx::divide(x, x, {}, {"../<b>.cpp", 5, "main"}); });
  EXPECT_EQ(folder_of(panic).parent_path(), root / "new" / "dumps");
  EXPECT_EQ(values_of(opx::load(folder_of(panic) / "y.npy")), (Values{1, 0, 3}));
  EXPECT_EQ(folder_of(panic_of([&] { opx::divide(x, x, {}, {"../<b>.cpp", 5, "main"}); })), "");
}

TEST_P(Dump, SaysWhatWasOverwritten) {
  const Array x = opx::array<float>({1, -1});
  const opx::Panic panic = panic_of([&] { opx::log(x, {.out = x}); });
  EXPECT_THAT(line_of(panic, "dump"), HasSubstr("the op had overwritten x"));
  EXPECT_THAT(opx::replay(folder_of(panic)).overwritten, testing::ElementsAre("x"));
  const Array large = opx::full({1, 1}, 3e38);
  const opx::Panic product =
      panic_of([&] { opx::linalg::gemm(large, opx::eye(1), {.beta = 1, .out = large.copy()}); });
  EXPECT_THAT(opx::replay(folder_of(product)).overwritten, testing::ElementsAre("out"));
}

TEST_P(Dump, KeepsToItsLimit) {
  opx::set_panic({.dump = root, .dump_limit = 100});
  const opx::Panic panic = panic_of([&] { opx::ones({3, 25}) / opx::zeros({25}); });
  EXPECT_THAT(line_of(panic, "dump"), HasSubstr("OPX_DUMP_LIMIT left out x"));
  EXPECT_TRUE(fs::exists(folder_of(panic) / "y.npy") && !fs::exists(folder_of(panic) / "x.npy"));
  EXPECT_REFUSED(opx::FormatError, opx::replay(folder_of(panic)), "wasn't saved", "OPX_DUMP_LIMIT");
}

TEST_P(Dump, ThatFailsHidesNoPanic) {
  std::ofstream(root / "new") << "a file";
  EXPECT_THAT(line_of(panic_of([] { opx::zeros({1}) / 0; }), "dump"), HasSubstr("failed"));
  EXPECT_THAT(message_of<opx::ConfigError>([&] { opx::set_panic({.dump = root / "new" / "dumps"}); }),
              HasSubstr("isn't a writable folder"));
}

TEST_P(Dump, ThatIsDamagedIsAFormatError) {
  const fs::path folder = folder_of(panic_of([] { opx::sum(opx::full({2, 2}, 3e38), {.axes = {0}}); }));
  const Json whole = Json::parse(std::ifstream(folder / "dump.json"));
  const auto refusal_of = [&](const std::string& text) {
    std::ofstream(folder / "dump.json") << text;
    return message_of<opx::FormatError>([&] { opx::replay(folder); });
  };
  const std::vector<std::tuple<const char*, Json, const char*>> changes{
      {"/format", "other", "format"},
      {"/version", 2, "version 2"},
      {"/op", "app.gone", "registers"},
      {"/mode", "all", "no panic mode"},
      {"/operands", Json::array(), "refuses"},
      {"/operands/0/file", "../x.npy", "outside"},
      {"/operands/0/file", "gone.npy", "gone.npy"},
      {"/operands/0/shape", Json::array({4}), "isn't what was dumped"},
      {"/operands/0/dtype", "f65", "unknown dtype"},
      {"/options/axes/list", Json::array({9}), "refuses"},
      {"/options/axes", 7, "damaged"},
      {"/options/axes", {{"condition", Json::array({"and"})}}, "lacks a term"}};
  for (const auto& [place, value, reason] : changes) {
    Json changed = whole;
    changed[Json::json_pointer(place)] = value;
    EXPECT_THAT(refusal_of(changed.dump()), HasSubstr(reason));
  }
  const std::string text = whole.dump();
  for (std::size_t size = 0; size < text.size(); size += 37)
    EXPECT_THAT(refusal_of(text.substr(0, size)), HasSubstr("cut off"));
  EXPECT_THAT(refusal_of(std::string(100000, '[')), HasSubstr("nests"));
  EXPECT_THAT(refusal_of(std::string(2000000, ' ')), HasSubstr("1 MiB"));
  EXPECT_EQ(refusal_of(text), "");
  fs::resize_file(folder / "x.npy", fs::file_size(folder / "x.npy") - 1);
  EXPECT_THAT(refusal_of(text), mentions({"x.npy", "cut short"}));
  EXPECT_REFUSED(opx::FormatError, opx::replay(root), "dump.json can't be read");
}

TEST_P(Dump, OfVersion1StillOpens) {
  // The dump is of replace_where([1, 5, 9], greater(2) && !equal(9), inf), with an `out`.
  const opx::Replay again = opx::replay(OPX_SOURCE_DIR "/tests/formats/dump-v1");
  ASSERT_TRUE(again.panic);
  EXPECT_EQ(again.panic->inf_count(), 1);
  EXPECT_EQ(again.panic->index(), opx::Dims{1});
}

}  // namespace
}  // namespace opx_test
