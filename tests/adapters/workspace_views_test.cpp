// Another library's view of a workspace's array keeps its values through later cycles.

// Arrow brings the header of DLPack 1, which must come before the system's.
#if __has_include(<arrow/c/dlpack_abi.h>)
#include <arrow/c/dlpack_abi.h>

#include <opx/adapters/arrow.hpp>
#endif

#include <opx/adapters/dlpack.hpp>
#include <opx/adapters/eigen.hpp>

#include "support/checks.hpp"

namespace opx_test {
namespace {

/// Makes a view of the values {n, n} in each cycle n from 1 to 3, and reads them all in the fourth.
template <class View, class Read>
void expect_each_cycles_values(const View& view, const Read& read) {
  const opx::Workspace workspace("step", {.initial_bytes = 4096});
  std::vector<decltype(view(Array()))> held;
  for (int cycle = 1; cycle <= 3; ++cycle) {
    const opx::WorkspaceScope scope(workspace);
    held.push_back(view(opx::full({2}, cycle, {.dtype = opx::DType::f64})));
    EXPECT_EQ(workspace.use().spilled, 0);
  }
  const opx::WorkspaceScope scope(workspace);
  const Array other = opx::full({200}, 9);
  for (std::size_t i = 0; i < held.size(); ++i)
    EXPECT_EQ(read(held[i]), Values(2, static_cast<double>(i + 1)));
}

OPX_SUITE_ON_EACH_DEVICE(WorkspaceViews);

TEST_P(WorkspaceViews, OfEigenKeepTheirValues) {
  expect_each_cycles_values([](const Array& x) { return opx::to_eigen<double>(x); },
                            [](const auto& map) {
                              return Values{map(0, 0), map(1, 0)};
                            });
  expect_each_cycles_values([](const Array& x) { return opx::from_eigen(opx::to_eigen<double>(x)); },
                            values_of);
}

TEST_P(WorkspaceViews, OfDlpackKeepTheirValues) {
  expect_each_cycles_values([](const Array& x) { return opx::to_dlpack(x); },
                            [](DLManagedTensor* tensor) { return values_of(opx::from_dlpack(tensor)); });
}

TEST_P(WorkspaceViews, OfArrowKeepTheirValues) {
#if __has_include(<arrow/c/dlpack_abi.h>)
  const auto read = [](const auto& view) { return values_of(opx::from_arrow(*view)); };
  expect_each_cycles_values([](const Array& x) { return opx::to_arrow_tensor(x); }, read);
  expect_each_cycles_values([](const Array& x) { return opx::to_arrow_array(x); }, read);
#else
  GTEST_SKIP() << "pyarrow isn't in build/venv, where ./dev test puts it";
#endif
}

}  // namespace
}  // namespace opx_test
