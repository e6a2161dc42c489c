// What goes wrong on one rank is thrown on all, and they can go on after it.

#include <optional>

#include "ranks.hpp"

namespace opx::test {
namespace {

using opx_test::panic_of;
using testing::HasSubstr;

class Faults : public testing::Test {
 protected:
  void TearDown() override {
    set_panic({});
    EXPECT_EQ(sum(ten_rows_each()).item<int>(), 20 * rank_count());
  }

  static Array ten_rows_each() { return mpi::from_rows(all_ranks(), ones({10, 2})); }
  static std::string last_rank() { return "rank " + std::to_string(rank_count() - 1); }
};

TEST_F(Faults, APanicWaitsForTheNextCollectiveAndHasTheGlobalIndex) {
  const Array x = ten_rows_each();
  if (is_last()) mpi::local(x).slice(0, {3, 4}).slice(1, {1, 2}).assign(-1);
  const ModeScope scope(Mode::nan_panic);
  const Site site = Site::here();
  const Array y = log(x.transpose(), {}, site) + 1;
  const Panic panic = panic_of([&] { sum(y); });
  EXPECT_EQ(panic.op(), "log");
  EXPECT_EQ(panic.where().line, site.line);
  EXPECT_EQ(panic.index(), (Dims{1, 10 * rank_count() - 7}));
  EXPECT_THAT(panic.what(), HasSubstr(last_rank() + " of "));
  EXPECT_THAT(panic.what(), HasSubstr("z[1, " + std::to_string(10 * rank_count() - 7) + "] = nan"));
}

TEST_F(Faults, TheEarliestPanicWinsOverALowerRanks) {
  const Array x = ten_rows_each() * (is_last() ? -1 : 1);
  const ModeScope scope(Mode::nan_panic);
  const Array y = log(-sqrt(x));
  EXPECT_EQ(panic_of([&] { mpi::gather(y); }).op(), "sqrt");
}

TEST_F(Faults, APanicInAPlainArrayReachesAllRanksToo) {
  const ModeScope scope(Mode::inf_panic);
  exp(full({3}, is_last() ? 1000 : 1));
  EXPECT_THAT(panic_of([] { mpi::barrier(all_ranks()); }).what(), HasSubstr(last_rank()));
}

TEST_F(Faults, AValueThatOnlyTheMergingMakesIsAPanic) {
  const Array x = mpi::scatter(all_ranks(), array<float>({3e38, 3e38}));
  const Array opposed = mpi::scatter(all_ranks(), array<float>({INFINITY, -INFINITY}));
  const ModeScope scope(Mode::any_panic);
  EXPECT_EQ(panic_of([&] { sum(x); }).inf_count(), 1);
  set_panic({.on = PanicOn::new_values});
  EXPECT_EQ(panic_of([&] { sum(opposed); }).nan_count(), 1);
  EXPECT_EQ(max(opposed).item<float>(), INFINITY);
}

TEST_F(Faults, AFailedFactorisationThrowsThePanicBehindIt) {
  const ModeScope scope(Mode::nan_panic);
  EXPECT_EQ(panic_of([] { linalg::potrf(sqrt(-ones({2, 2}))); }).op(), "sqrt");
  EXPECT_EQ(panic_of([] { mpi::barrier(all_ranks()); }).op(), "sqrt");
}

TEST_F(Faults, RanksThatDisagreeGetAnError) {
  if (rank_count() == 1) GTEST_SKIP() << "It takes two.";
  const Array x = ten_rows_each();
  const std::string ops = message_of<ConfigError>([&] { is_last() ? max(x) : sum(x); });
  EXPECT_THAT(ops, HasSubstr("rank 0 called sum(f32["));
  EXPECT_THAT(ops, HasSubstr(last_rank() + " called max(f32["));
  EXPECT_THAT(message_of<DTypeError>([&] { sum(x.astype(is_last() ? DType::i8 : DType::f64)); }),
              HasSubstr("i8["));
  EXPECT_THAT(message_of<ShapeError>([&] {
                sum(x, {.axes = is_last() ? Axes{0} : Axes{0, 1}});
              }),
              HasSubstr("axes [0]"));
  EXPECT_THAT(message_of<ShapeError>([&] {
                mpi::from_rows(all_ranks(), ones({1, is_last() ? 3 : 2}));
              }),
              HasSubstr("f32[3]"));
  EXPECT_THAT(message_of<ShapeError>([&] { mpi::sum_over_ranks(all_ranks(), ones({is_last() ? 5000 : 2})); }),
              HasSubstr("f32[5000]"));
}

TEST_F(Faults, RanksThatMeanDifferentArraysGetAnError) {
  if (rank_count() == 1) GTEST_SKIP() << "It takes two.";
  const Array x = ten_rows_each();
  const Site one_line = Site::here();
  const Site another = Site::here();
  EXPECT_THAT(message_of<ConfigError>([&] { sum(x, {}, is_last() ? one_line : another); }),
              HasSubstr("disagree"));
  const Array uneven = mpi::from_rows(all_ranks(), ones({is_last() ? 10 * rank_count() : 0, 2}));
  EXPECT_THAT(message_of<ShapeError>([&] { mpi::gather(is_last() ? x : uneven); }), HasSubstr("disagree"));
  const Uplo uplo = is_last() ? Uplo::upper : Uplo::lower;
  EXPECT_THAT(message_of<ShapeError>([&] { linalg::syrk(x, {.uplo = uplo, .trans = true}); }),
              HasSubstr("uplo upper"));
}

TEST_F(Faults, AnInfThatAnotherRankOutweighsIsNoPanic) {
  const Array masked = mpi::scatter(all_ranks(), array<float>({-INFINITY, -INFINITY, 0, -INFINITY}));
  const ModeScope scope(Mode::any_panic);
  EXPECT_EQ(max(masked).item<float>(), 0);
  EXPECT_EQ(logsumexp(masked).item<float>(), 0);
  EXPECT_EQ(panic_of([&] { min(masked); }).inf_count(), 1);
}

TEST_F(Faults, ANanInACallersGradientNamesItsRank) {
  const Array gradient = array<float>({1, is_last() ? NAN : 0});
  const ModeScope scope(Mode::nan_panic);
  EXPECT_THAT(panic_of([&] { mpi::sum_over_ranks(all_ranks(), gradient); }).what(), HasSubstr(last_rank()));
}

TEST_F(Faults, ARankWithNoMemoryForItsRowsStopsAScatter) {
  const Array whole = ones({100'000});
  const Workspace workspace("small",
                            {.initial_bytes = 64, .learning = Learning::never, .when_full = WhenFull::fail});
  std::optional<WorkspaceScope> scope;
  if (is_last()) scope.emplace(workspace);
  EXPECT_THAT(message_of<Error>([&] { mpi::scatter(all_ranks(), whole); }), HasSubstr(last_rank()));
}

TEST_F(Faults, OneRanksErrorInACollectiveIsThrownOnAll) {
  const Array x = ten_rows_each();
  EXPECT_THAT(message_of<ShapeError>([&] { sum(x, {.out = is_last() ? ones({7}) : Array()}); }),
              HasSubstr(last_rank() + "'s part: sum("));
  EXPECT_THAT(message_of<FormatError>([] { mpi::load(all_ranks(), "absent.npy"); }), HasSubstr("absent.npy"));
  EXPECT_THAT(message_of<ScopeError>([] { mpi::scatter(all_ranks(), {}); }), HasSubstr("handle to nothing"));
  EXPECT_THAT(message_of<ConfigError>([&] { mpi::gather(x, {.root = 99}); }), HasSubstr("root is 99"));
}

}  // namespace
}  // namespace opx::test
