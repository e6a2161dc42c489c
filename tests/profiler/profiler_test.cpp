#include <fstream>
#include <thread>

#include "support/checks.hpp"
#include "support/profile.hpp"
#include "support/view.hpp"

namespace opx_test {
namespace {

using opx::profiler::Report;
using Strides = opx::test::Shape;
using Names = std::vector<std::string>;
namespace linalg = opx::linalg;

Names names_of(const std::vector<opx::Penalty>& penalties) {
  Names names;
  for (const opx::Penalty penalty : penalties) names.push_back(opx::to_string(penalty));
  return names;
}

using Penalties = FreshSettings;

TEST_F(Penalties, AreNd4jsInEveryReferenceCase) {
  std::ifstream file(OPX_SOURCE_DIR "/../shared/cases/penalties.json");
  if (!file) GTEST_SKIP() << "../shared/cases/penalties.json is not beside the checkout";
  const Json cases = Json::parse(file);
  ASSERT_FALSE(cases.empty());
  std::vector<float> memory(4096);
  using List = std::vector<std::int64_t>;
  for (const Json& entry : cases) {
    std::vector<Array> operands;
    for (const Json& operand : entry.at("operands")) {
      operands.push_back(
          opx::wrap(memory.data(), operand.at("shape").get<List>(), operand.at("strides").get<List>()));
    }
    Names expected = entry.at("expect").get<Names>();
    std::erase(expected, "NONE");
    const Json& axes = entry.at("axes");
    EXPECT_EQ(names_of(axes.is_null() ? opx::profiler::penalties(operands)
                                      : opx::profiler::tad_penalties(operands.at(0), axes.get<List>())),
              expected)
        << entry.at("id");
  }
}

TEST_F(Penalties, ComeOnceEachInAFixedOrder) {
  const Array f = opx::ones({3, 4}, {.order = Order::f});
  const Array strided = opx::ones({3, 8}).slice(1, {.step = 2});
  const Array gapped = opx::ones({3, 8}).slice(1, {.stop = 4});
  EXPECT_EQ(names_of(opx::profiler::penalties({f, strided, gapped, strided, gapped})),
            (Names{"NON_EWS_ACCESS", "STRIDED_ACCESS", "MIXED_ORDER"}));
  EXPECT_EQ(names_of(opx::profiler::penalties({gapped})), Names{"NON_EWS_ACCESS"});
  EXPECT_EQ(names_of(opx::profiler::penalties({f, opx::ones({4}), opx::ones({0, 2})})), Names{});
  EXPECT_EQ(names_of(opx::profiler::penalties({})), Names{});
}

TEST_F(Penalties, OfATadCountItsUnitAxesAsRank) {
  EXPECT_EQ(names_of(opx::profiler::tad_penalties(opx::ones({2, 1, 1, 5}), {1, 2, 3})),
            Names{"TAD_NON_EWS_ACCESS"});
  EXPECT_EQ(names_of(opx::profiler::tad_penalties(opx::ones({2, 1, 5}), {1, 2})), Names{});
  EXPECT_EQ(names_of(opx::profiler::tad_penalties(opx::ones({2, 1, 5}), {0, 1})),
            Names{"TAD_STRIDED_ACCESS"});
}

class Profile : public FreshDevice {
 protected:
  void SetUp() override {
    FreshDevice::SetUp();
    opx::set_mode(Mode::all);
  }

  /// Makes an operand without recording an op.
  static Array ones(const opx::Dims& shape, DType dtype = DType::f32, Order order = Order::c) {
    const opx::ModeScope quiet(Mode::disabled);
    return opx::ones(shape, {.dtype = dtype, .order = order});
  }

  static Array identity(std::int64_t n, DType dtype, const Strides& strides) {
    opx::test::Values values(n * n);
    for (std::int64_t i = 0; i < n; ++i) values[i * (n + 1)] = 1;
    return opx::test::view_of(dtype, values, {n, n}, strides).array();
  }

  /// Returns the penalties of the one site that has run, and resets the profile.
  static Names take_penalties() {
    const Json sites = profile().at("sites");
    opx::profiler::reset();
    EXPECT_EQ(sites.size(), 1U) << sites;
    return sites.at(0).at("penalties").get<Names>();
  }

  /// Returns the bytes that the one BLAS call copied, and resets the profile.
  static std::int64_t take_copied_bytes() {
    const Json blas = profile().at("blas");
    opx::profiler::reset();
    EXPECT_EQ(total(blas, "calls"), 1) << blas;
    return total(blas, "copied_bytes");
  }
};

OPX_RUN_ON_EACH_DEVICE(Profile);

TEST_P(Profile, StartsEmptyWithEveryTable) {
  const Json report = profile();
  EXPECT_EQ(report.at("format"), "opx-profile");
  EXPECT_EQ(report.at("version"), 1);
  for (const char* table : {"ops", "sites", "blas", "panics", "transfers"})
    EXPECT_EQ(report.at(table), Json::array());
}

TEST_P(Profile, CountsCallsAndBytesOfEachOp) {
  const Array x = ones({4, 5}, DType::f64);
  const Array row = ones({5}, DType::f64);
  for (int i = 0; i < 3; ++i) opx::sum(x, {.axes = {0}});
  opx::add(x, row);
  opx::execute("add", {x, x});
  opx::exp(x, {.out = x});
  opx::var(x);
  opx::argmax(x, {.axes = {1}});
  opx::match(x, opx::cond::nan());
  linalg::syrk(x);
  static_cast<void>(x.astype(DType::i16));
  const Json ops = profile().at("ops");
  EXPECT_EQ(ops.size(), 8U) << ops;
  expect_row(ops, {{"name", "sum"}, {"class", "reduce"}, {"calls", 3}, {"bytes", 3 * (160 + 40)}});
  expect_row(ops, {{"name", "add"}, {"class", "pairwise"}, {"calls", 2}, {"bytes", 5 * 160 + 40}});
  expect_row(ops, {{"name", "exp"}, {"class", "transform"}, {"calls", 1}, {"bytes", 2 * 160}});
  expect_row(ops, {{"name", "var"}, {"class", "statistics"}, {"calls", 1}, {"bytes", 160 + 8}});
  expect_row(ops, {{"name", "argmax"}, {"class", "index_reduce"}, {"calls", 1}, {"bytes", 160 + 32}});
  expect_row(ops, {{"name", "match"}, {"class", "match_condition"}, {"calls", 1}, {"bytes", 160 + 20}});
  expect_row(ops, {{"name", "linalg.syrk"}, {"class", "linalg"}, {"calls", 1}, {"bytes", 160 + 128}});
  expect_row(ops, {{"name", "astype"}, {"class", "copy"}, {"calls", 1}, {"bytes", 160 + 40}});
}

TEST_P(Profile, CountsCopiesButNotViews) {
  const Array x = opx::full({2, 3}, 4);
  x.assign(x.transpose().slice(0, {.stop = 1}).reshape({2, 1}).copy());
  const Json ops = profile().at("ops");
  EXPECT_EQ(ops.size(), 3U) << ops;
  for (const char* op : {"full", "copy", "assign"}) {
    expect_row(ops, {{"name", op}, {"class", "copy"}, {"calls", 1}});
  }
}

TEST_P(Profile, HasOneRowForEachFileLineAndOp) {
  const Array small = ones({3});
  const Array wide = ones({40, 50}, DType::f64, Order::f);
  const int line = __LINE__ + 1;
  for (const Array& x : {small, wide, small}) x + x - x;
  small + small;
  const Json report = profile();
  const Json& sites = report.at("sites");
  EXPECT_EQ(sites.size(), 3U) << sites;
  expect_row(sites, {{"file", __FILE__}, {"line", line}, {"op", "add"}, {"calls", 3}, {"bytes", 48072}});
  expect_row(sites, {{"file", __FILE__}, {"line", line}, {"op", "subtract"}, {"calls", 3}});
  expect_row(sites, {{"file", __FILE__}, {"line", line + 1}, {"op", "add"}, {"calls", 1}, {"bytes", 36}});
  EXPECT_GT(total(sites, "ns"), 0);
  // Each row is rounded to whole nanoseconds.
  EXPECT_LE(std::abs(total(sites, "ns") - total(report.at("ops"), "ns")), 4);
}

TEST_P(Profile, KeepsFileNamesThatAreGoneAndMergesEqualOnes) {
  const Array x = ones({3});
  std::string first = "a \"plug-in\\.cpp";
  std::string second = first;
  opx::abs(x, {}, {first.c_str(), 7, "f"});
  opx::abs(x, {}, {second.c_str(), 7, "f"});
  first.assign(first.size(), '?');
  second.assign(second.size(), '?');
  expect_row(profile().at("sites"), {{"file", "a \"plug-in\\.cpp"}, {"line", 7}, {"calls", 2}});
}

TEST_P(Profile, IsValidJsonThoughAFileNameIsNotUtf8) {
  opx::abs(ones({3}), {}, {"caf\xE9.cpp", 7, "f"});
  EXPECT_EQ(calls_of(profile(), "abs"), 1);
}

TEST_P(Profile, KeepsThousandsOfSitesApart) {
  const Array x = ones({3});
  for (int round = 0; round < 2; ++round) {
    for (int line = 1; line <= 3000; ++line) opx::abs(x, {}, {"app.cpp", line, "main"});
  }
  EXPECT_EQ(rows_like(profile().at("sites"), {{"calls", 2}}).size(), 3000U);
}

TEST_P(Profile, FlagsTheLayoutsOfOperandsAndResult) {
  const Array c = ones({4, 4});
  c + c;
  EXPECT_EQ(take_penalties(), Names{});
  c + c.transpose();
  EXPECT_EQ(take_penalties(), Names{"MIXED_ORDER"});
  opx::exp(c.slice(1, {.stop = 3}));
  EXPECT_EQ(take_penalties(), Names{"NON_EWS_ACCESS"});
  opx::exp(c, {.out = ones({4, 8}).slice(1, {.step = 2})});
  EXPECT_EQ(take_penalties(), Names{"STRIDED_ACCESS"});
  c + ones({4});
  EXPECT_EQ(take_penalties(), Names{}) << "an operand is classified as it was given, before broadcasting";
}

TEST_P(Profile, FlagsTheTadOfAReductionOverGivenAxes) {
  opx::sum(ones({2, 4, 5, 6, 7}, DType::f32, Order::f), {.axes = {0, 2, 4}});
  EXPECT_EQ(take_penalties(), Names{"TAD_NON_EWS_ACCESS"});
  opx::argmax(ones({3, 4}), {.axes = {0}});
  EXPECT_EQ(take_penalties(), Names{"TAD_STRIDED_ACCESS"});
  opx::var(ones({3, 4}), {.axes = {1}});
  EXPECT_EQ(take_penalties(), Names{});
  opx::sum(ones({3, 4}));
  EXPECT_EQ(take_penalties(), Names{});
}

TEST_P(Profile, GathersThePenaltiesOfEveryCallAtASite) {
  const Array c = ones({4, 4});
  for (const Array& y : {c.transpose(), ones({4, 8}).slice(1, {.step = 2}), c}) c + y;
  EXPECT_EQ(take_penalties(), (Names{"STRIDED_ACCESS", "MIXED_ORDER"}));
}

TEST_P(Profile, FlagsMixedOrderInBlasExceptForGemm) {
  const Array c = identity(4, DType::f32, {4, 1});
  linalg::gemm(c, c.transpose());
  EXPECT_EQ(take_penalties(), Names{});
  linalg::trsm(c, c.transpose());
  EXPECT_EQ(take_penalties(), Names{"MIXED_ORDER"});
}

TEST_P(Profile, RecordsOnlyUnderAModeThatAsks) {
  const Array x = ones({2, 2});
  for (const Mode mode : {Mode::disabled, Mode::any_panic, Mode::scope_panic}) {
    const opx::ModeScope scope(mode);
    linalg::gemm(x, x + x);
  }
  for (const char* table : {"ops", "sites", "blas"}) EXPECT_EQ(profile().at(table), Json::array());
  for (const Mode mode : {Mode::operations, Mode::methods, Mode::all | Mode::any_panic}) {
    opx::set_mode(mode);
    x + x;
  }
  EXPECT_EQ(calls_of(profile(), "add"), 3);
}

TEST_P(Profile, ListsEachBlasCallWithItsSizesAndOrders) {
  for (int i = 0; i < 2; ++i) linalg::gemm(ones({2, 3}), ones({3, 4}, DType::f32, Order::f));
  linalg::gemm(ones({2, 3}), ones({3, 4}));
  linalg::gemm(ones({2, 3}, DType::f64), ones({3, 4}, DType::f64),
               {.out = ones({2, 4}, DType::f64, Order::f)});
  linalg::syrk(ones({178, 13}, DType::f64), {.trans = true});
  linalg::potrf(identity(5, DType::f32, {1, 5}));
  linalg::trsm(identity(5, DType::f64, {5, 1}), ones({5, 7}, DType::f64));
  for (const DType dtype : {DType::f16, DType::f32, DType::f64}) linalg::iamax(ones({9}, dtype));
  const Json report = profile();
  const Json& blas = report.at("blas");
  EXPECT_EQ(blas.size(), 9U) << blas;
  expect_row(blas,
             {{"routine", "sgemm"}, {"m", 2}, {"n", 4}, {"k", 3}, {"orders", "C x F x C"}, {"calls", 2}});
  expect_row(blas, {{"routine", "sgemm"}, {"orders", "C x C x C"}, {"calls", 1}});
  expect_row(blas,
             {{"routine", "dgemm"}, {"m", 2}, {"n", 4}, {"k", 3}, {"orders", "C x C x F"}, {"calls", 1}});
  expect_row(blas, {{"routine", "dsyrk"}, {"n", 13}, {"k", 178}, {"orders", "C x C"}, {"calls", 1}});
  expect_row(blas, {{"routine", "spotrf"}, {"n", 5}, {"orders", "F x F"}, {"calls", 1}});
  expect_row(blas, {{"routine", "dtrsm"}, {"m", 5}, {"n", 7}, {"orders", "C x C x C"}, {"calls", 1}});
  for (const char* routine : {"ihamax", "isamax", "idamax"}) {
    expect_row(blas, {{"routine", routine}, {"n", 9}, {"calls", 1}, {"copied_bytes", 0}});
  }
  EXPECT_FALSE(rows_like(blas, {{"routine", "dsyrk"}}).at(0).contains("m"));
  EXPECT_FALSE(rows_like(blas, {{"routine", "dtrsm"}}).at(0).contains("k"));
  EXPECT_GT(total(blas, "ns"), 0);
  EXPECT_EQ(total(report.at("ops"), "calls"), 10) << "an op's inner copies are no ops of their own";
}

/// The CPU's own kernels take smaller matrices, in any layout.
constexpr std::int64_t blas_order = 130;

TEST_P(Profile, ShowsNoCopyForCAndFOrderPaddedOrNot) {
  const std::vector<Strides> direct{
      {blas_order, 1}, {1, blas_order}, {blas_order + 3, 1}, {1, blas_order + 2}};
  const auto eye = [](const Strides& strides) { return identity(blas_order, DType::f64, strides); };
  for (const Strides& a : direct) {
    for (const Strides& out : direct) {
      SCOPED_TRACE(testing::Message() << "a " << opx::Dims(a) << ", out " << opx::Dims(out));
      linalg::syrk(eye(a), {.beta = 1, .out = eye(out)});
      EXPECT_EQ(take_copied_bytes(), 0);
      linalg::potrf(eye(a), {.out = eye(out)});
      EXPECT_EQ(take_copied_bytes(), 0);
      for (const Strides& b : direct) {
        linalg::gemm(eye(a), eye(b), {.beta = 1, .out = eye(out)});
        EXPECT_EQ(take_copied_bytes(), 0);
        linalg::trsm(eye(a), eye(b), {.out = eye(out)});
        EXPECT_EQ(take_copied_bytes(), 0);
      }
    }
  }
}

TEST_P(Profile, ShowsTheBytesOfWhatWasPacked) {
  constexpr std::int64_t bytes = sizeof(float) * blas_order * blas_order;
  const Array c = identity(blas_order, DType::f32, {blas_order, 1});
  for (const Strides& strides :
       {Strides{2 * blas_order + 1, 2}, Strides{-blas_order, 1}, Strides{-1, -blas_order}}) {
    const auto odd = [&] { return identity(blas_order, DType::f32, strides); };
    linalg::gemm(odd(), c);
    EXPECT_EQ(take_copied_bytes(), bytes);
    linalg::gemm(odd(), odd());
    EXPECT_EQ(take_copied_bytes(), 2 * bytes);
    linalg::gemm(c, c, {.out = odd()});
    EXPECT_GE(take_copied_bytes(), bytes);
    linalg::syrk(odd());
    EXPECT_EQ(take_copied_bytes(), bytes);
    linalg::trsm(odd(), c);
    EXPECT_GT(take_copied_bytes(), 0);
    linalg::potrf(c, {.out = odd()});
    EXPECT_GT(take_copied_bytes(), 0);
  }
  linalg::gemm(ones({blas_order}).broadcast_to({blas_order, blas_order}), c);
  EXPECT_GT(take_copied_bytes(), 0);
}

TEST_P(Profile, CapsBlasRowsAndLosesNoCall) {
  constexpr std::int64_t side = 50;
  const Array column = ones({side, 1});
  for (std::int64_t m = 1; m <= side; ++m) {
    for (std::int64_t n = 1; n <= side; ++n) {
      linalg::gemm(column.slice(0, {.stop = m}), column.slice(0, {.stop = n}).transpose());
    }
  }
  const Json blas = profile().at("blas");
  const Json overflow = rows_like(blas, {{"overflow", true}});
  EXPECT_EQ(total(blas, "calls"), side * side);
  ASSERT_EQ(overflow.size(), 1U);
  EXPECT_LE(blas.size() - 1, 1024U);
  EXPECT_FALSE(overflow[0].contains("m") || overflow[0].contains("n") || overflow[0].contains("k"));
  EXPECT_THAT(opx::profiler::report().text(), HasSubstr("sgemm"));

  opx::profiler::reset();
  linalg::gemm(ones({60, 2}), ones({2, 61}));
  expect_row(profile().at("blas"), {{"m", 60}, {"n", 61}, {"calls", 1}});
}

TEST_P(Profile, ListsPanicsBySiteWithTheCountsOfTheFirst) {
  opx::set_mode(Mode::all | Mode::any_panic);
  const opx::Site site{"app.cpp", 5, "main"};
  EXPECT_THROW(opx::log(opx::array<float>({-1, -2, 0}), {}, site), opx::Panic);
  EXPECT_THROW(opx::log(opx::array<float>({-1}), {}, site), opx::Panic);
  const Json report = profile();
  expect_row(report.at("panics"),
             {{"op", "log"}, {"file", "app.cpp"}, {"line", 5}, {"count", 2}, {"nan", 2}, {"inf", 1}});
  EXPECT_EQ(calls_of(report, "log"), 2) << "an op that panics has run";
}

TEST_P(Profile, KeepsTheCountsOfThreadsThatHaveEnded) {
  const Array x = ones({2, 2});
  for (int i = 0; i < 20; ++i) std::thread([&] { linalg::gemm(x, x); }).join();
  const Json report = profile();
  expect_row(report.at("sites"), {{"op", "linalg.gemm"}, {"calls", 20}});
  expect_row(report.at("blas"), {{"routine", "sgemm"}, {"calls", 20}});
}

TEST_P(Profile, ResetForgetsEverythingAndKeepsTheMode) {
  const Array x = ones({2, 2});
  const auto work = [&] { linalg::gemm(x, x); };
  opx::set_mode(Mode::all | Mode::any_panic);
  work();
  std::thread(work).join();
  EXPECT_THROW(x / 0, opx::Panic);
  const Report before = opx::profiler::report();
  opx::profiler::reset();
  for (const char* table : {"ops", "sites", "blas", "panics", "transfers"})
    EXPECT_EQ(profile().at(table), Json::array());
  EXPECT_EQ(calls_of(Json::parse(before.json()), "linalg.gemm"), 2);
  work();
  EXPECT_EQ(calls_of(profile(), "linalg.gemm"), 1);
}

TEST_P(Profile, TextIsAViewOfTheJson) {
  opx::sum(ones({3, 4}), {.axes = {0}}, {"app.cpp", 5, "main"});
  linalg::syrk(ones({3, 4}));
  const Report report = opx::profiler::report();
  EXPECT_THAT(report.text(), mentions({"sum", "app.cpp:5", "TAD_STRIDED_ACCESS", "ssyrk"}));
  EXPECT_EQ(Report::from_json(report.json()).text(), report.text());

  Json edited = Json::parse(report.json());
  for (const char* table : {"sites", "transfers"}) {
    for (Json& row : edited.at(table)) row["file"] = "other.cpp";
  }
  edited.at("blas").at(0)["calls"] = 987;
  EXPECT_THAT(Report::from_json(edited.dump()).text(),
              testing::AllOf(mentions({"other.cpp:5", "987"}), Not(HasSubstr("app.cpp"))));
}

std::string text_of_stored(const std::string& name) {
  std::ostringstream stored;
  stored << std::ifstream(OPX_SOURCE_DIR "/tests/formats/" + name).rdbuf();
  const Report report = Report::from_json(stored.str());
  EXPECT_EQ(Json::parse(report.json()), Json::parse(stored.str()));
  return report.text();
}

TEST(StoredProfile, OfVersion1StillOpens) {
  EXPECT_THAT(text_of_stored("profile-v1.json"), mentions({"stddev", "app.cpp:5", "TAD_STRIDED_ACCESS",
                                                           "dsyrk", "178", "idamax", "model.cpp:21"}));
}

TEST(StoredProfile, OfVersion1WithTransfersStillOpens) {
  EXPECT_THAT(text_of_stored("profile-v1-transfers.json"),
              mentions({"to_device", "app.cpp:4", "to_host", "app.cpp:7", "wait", "app.cpp:6", "cuda_pool"}));
}

TEST(StoredProfile, OfVersion1WithPricesStillOpens) {
  EXPECT_THAT(
      text_of_stored("profile-v1-prices.json"),
      mentions({"faults.cpp:13", "y.copy()", "faults.cpp:23", "inf / inf", "accumulate", "overflows"}));
}

TEST(StoredProfile, NeedsOnlyTheDocumentedKeysAndMayHaveMore) {
  const Report report = Report::from_json(R"({"format": "opx-profile", "version": 1, "later": {},
    "ops": [{"name": "sum", "class": "reduce", "calls": 3, "ns": 91000, "bytes": 20160}],
    "sites": [{"file": "app.cpp", "line": 5, "op": "sum", "calls": 3, "ns": 91000,
               "penalties": ["TAD_NON_EWS_ACCESS"], "lost_ns": 52000, "advice": "..."}],
    "blas": [{"routine": "dsyrk", "n": 13, "k": 178, "calls": 1, "ns": 8000, "copied_bytes": 0}],
    "panics": [{"op": "divide", "file": "app.cpp", "line": 9, "nan": 178, "inf": 0}]})");
  EXPECT_THAT(report.text(), mentions({"app.cpp:5", "TAD_NON_EWS_ACCESS", "dsyrk", "divide", "app.cpp:9"}));
}

TEST(StoredProfile, ThatIsSomethingElseIsAFormatError) {
  for (const char* text : {"", "{", "[]", "7", "{}"}) {
    EXPECT_THROW(Report::from_json(text), opx::FormatError) << text;
  }
  for (const char* change :
       {R"({"format": "other"})", R"({"version": 999})", R"({"version": "1"})", R"({"ops": 7})",
        R"({"ops": [7]})", R"({"sites": [{"file": 7}]})", R"({"transfers": [{"kind": 7}]})"}) {
    Json damaged = profile();
    damaged.update(Json::parse(change));
    EXPECT_THROW(static_cast<void>(Report::from_json(damaged.dump()).text()), opx::FormatError) << change;
  }
}

}  // namespace
}  // namespace opx_test
