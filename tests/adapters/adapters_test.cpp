// Arrow brings the header of DLPack 1. The bridge is built with the system's, which may be older.
#if __has_include(<arrow/c/dlpack_abi.h>)
#include <arrow/c/dlpack.h>
#include <arrow/c/dlpack_abi.h>

#include <opx/adapters/arrow.hpp>
#define OPX_TEST_HAS_ARROW
#endif

#include <opx/adapters/dlpack.hpp>
#include <opx/adapters/eigen.hpp>

#include "support/checks.hpp"

namespace opx_test {
namespace {

/// Returns [[1, 2, 3], [4, 5, 6]]. `life` expires when its memory is freed.
Array watched_matrix(std::weak_ptr<void>& life) {
  const auto values = std::make_shared<Values>(Values{1, 2, 3, 4, 5, 6});
  life = values;
  return opx::wrap(values->data(), {2, 3}, values);
}

OPX_SUITE_ON_EACH_DEVICE(EigenAdapter);

TEST_P(EigenAdapter, SeesAndWritesEveryLayout) {
  const Array x = opx::array<double>({1, 2, 3, 4, 5, 6}, {2, 3});
  Eigen::MatrixXd wanted{{1, 2, 3}, {4, 5, 6}};
  EXPECT_EQ(opx::to_eigen<const double>(x), wanted);
  EXPECT_EQ(opx::to_eigen<double>(x.transpose()), wanted.transpose());
  EXPECT_EQ(opx::to_eigen<double>(x.tad(1, {0})), wanted.col(1));
  const Array reversed = x.slice(1, {.step = -1});
  EXPECT_EQ(opx::to_eigen<double>(reversed), wanted.rowwise().reverse());
  EXPECT_EQ(opx::to_eigen<double>(reversed) * wanted.transpose(), (Eigen::MatrixXd{{10, 28}, {28, 73}}));
  opx::to_eigen<double>(x.slice(1, {.step = 2})) = Eigen::Matrix2d::Identity();
  EXPECT_EQ(values_of(x + 1), (Values{2, 3, 1, 1, 6, 2}));
  EXPECT_REFUSED(opx::ShapeError, opx::to_eigen<double>(x.reshape({1, 2, 3})), "2 axes");
  EXPECT_REFUSED(opx::ShapeError, opx::to_eigen<const double>(x.tad(0, {1}).broadcast_to({2, 3})),
                 "broadcast");
  EXPECT_REFUSED(opx::DTypeError, opx::to_eigen<float>(x), "f64");
}

TEST_P(EigenAdapter, BorrowsMatricesAndBlocks) {
  Eigen::MatrixXd m{{1, 2, 3}, {4, 5, 6}};
  EXPECT_EQ(values_of(opx::from_eigen(m)), (Values{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(opx::from_eigen(m.row(1)).shape(), Dims{3});
  EXPECT_TRUE(opx::from_eigen(std::as_const(m)).read_only());
  opx::from_eigen(m.row(1)) += 10;
  opx::from_eigen(m.rightCols(2).transpose()).tad(0, {1}) *= 2;
  EXPECT_EQ(m, (Eigen::MatrixXd{{1, 4, 3}, {14, 30, 16}}));
}

TEST_P(EigenAdapter, KeepsTheOwnerAlive) {
  Eigen::MatrixXd m{{1, 2}, {3, 4}};
  const double* const first = m.data();
  const Array taken = opx::from_eigen(std::move(m));
  EXPECT_EQ(taken.data<double>(), first);
  EXPECT_EQ(values_of(taken), (Values{1, 2, 3, 4}));

  std::weak_ptr<void> life;
  Array back = opx::from_eigen(opx::to_eigen<double>(watched_matrix(life)));
  EXPECT_FALSE(life.expired());
  back = Array();
  EXPECT_TRUE(life.expired());
}

OPX_SUITE_ON_EACH_DEVICE(DlpackAdapter);

TEST_P(DlpackAdapter, SharesAViewOnItsDevice) {
  const Array x = opx::array<float>({1, 2, 3, 4, 5, 6}, {2, 3});
  DLManagedTensor* const tensor = opx::to_dlpack(x.slice(1, {.step = -2}));
  const DLTensor& view = tensor->dl_tensor;
  EXPECT_EQ(view.device.device_type, on_gpu() ? kDLCUDA : kDLCPU);
  EXPECT_EQ(std::tuple(view.dtype.code, view.dtype.bits, view.ndim), std::tuple(kDLFloat, 32, 2));
  EXPECT_EQ((Dims{view.shape[0], view.shape[1], view.strides[0], view.strides[1]}), (Dims{2, 2, 3, -2}));
  opx::from_dlpack(tensor) += 10;
  EXPECT_EQ(values_of(x), (Values{11, 2, 13, 14, 5, 16}));
}

TEST_P(DlpackAdapter, CallsTheDeleterWithTheLastViewOrARefusal) {
  std::weak_ptr<void> life;
  Array row = opx::from_dlpack(opx::to_dlpack(watched_matrix(life))).tad(1, {1});
  EXPECT_EQ(values_of(row), (Values{4, 5, 6}));
  EXPECT_FALSE(life.expired());
  row = Array();
  EXPECT_TRUE(life.expired());

  DLManagedTensor* const tensor = opx::to_dlpack(watched_matrix(life));
  tensor->dl_tensor.dtype.lanes = 4;
  EXPECT_REFUSED(opx::DTypeError, opx::from_dlpack(tensor), "4 lane");
  EXPECT_TRUE(life.expired());
  const double constant = 1;
  EXPECT_REFUSED(opx::ShapeError, opx::to_dlpack(opx::wrap(&constant, {1})), "read-only");
  EXPECT_REFUSED(opx::DTypeError, opx::to_dlpack(opx::array<std::string>({"a"})), "utf8");
}

#ifdef OPX_TEST_HAS_ARROW

TEST(DlpackOne, CarriesReadOnlyAndTakesArrowsTensors) {
  const double constant = 7;
  auto* const tensor = opx::to_dlpack<DLManagedTensorVersioned>(opx::wrap(&constant, {1}));
  EXPECT_EQ(tensor->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  EXPECT_TRUE(opx::from_dlpack(tensor).read_only());
  const auto column = opx::to_arrow_array(opx::array<std::int16_t>({1, 2, 3}))->Slice(1);
  EXPECT_EQ(values_of(opx::from_dlpack(arrow::dlpack::ExportArrayVersioned(column, false).ValueOrDie())),
            (Values{2, 3}));
}

OPX_SUITE_ON_EACH_DEVICE(ArrowAdapter);

TEST_P(ArrowAdapter, MapsEveryDTypeThatBothHave) {
  for (const auto& [dtype, name] : std::vector<std::pair<DType, std::string>>{{DType::boolean, "bool"},
                                                                              {DType::u8, "uint8"},
                                                                              {DType::u16, "uint16"},
                                                                              {DType::u32, "uint32"},
                                                                              {DType::u64, "uint64"},
                                                                              {DType::i8, "int8"},
                                                                              {DType::i16, "int16"},
                                                                              {DType::i32, "int32"},
                                                                              {DType::i64, "int64"},
                                                                              {DType::f16, "halffloat"},
                                                                              {DType::f32, "float"},
                                                                              {DType::f64, "double"}}) {
    const auto column = opx::to_arrow_array(opx::array<int>({1, 0, 1}).astype(dtype));
    EXPECT_TRUE(column->ValidateFull().ok());
    EXPECT_EQ(column->type()->ToString(), name);
    const Array back = opx::from_arrow(*column->Slice(1));
    EXPECT_EQ(back.dtype(), dtype);
    EXPECT_EQ(values_of(back), (Values{0, 1}));
  }
  const auto words = opx::to_arrow_array(opx::array<std::string>({"a", "", "的"}));
  EXPECT_EQ(static_cast<arrow::StringArray&>(*words).GetView(2), "的");
  EXPECT_THAT(opx::from_arrow(*words->Slice(1)).to_vector<std::string>(), testing::ElementsAre("", "的"));
}

TEST_P(ArrowAdapter, SharesATensorAndKeepsItsOwnerAlive) {
  std::weak_ptr<void> life;
  auto tensor = opx::to_arrow_tensor(watched_matrix(life).transpose());
  EXPECT_TRUE(tensor->Validate().ok());
  EXPECT_EQ(tensor->Value<arrow::DoubleType>({2, 1}), 6);
  Array back = opx::from_arrow(*tensor);
  back += 1;
  EXPECT_EQ(tensor->Value<arrow::DoubleType>({0, 1}), 5);
  tensor.reset();
  EXPECT_FALSE(life.expired());
  back = Array();
  EXPECT_TRUE(life.expired());
}

TEST_P(ArrowAdapter, RefusesWhatTheOtherCannotHold) {
  const Array x = opx::arange(0, 4);
  EXPECT_REFUSED(opx::ShapeError, opx::to_arrow_tensor(x.slice(0, {.step = -1})), "negative");
  EXPECT_REFUSED(opx::ShapeError, opx::to_arrow_array(x.slice(0, {.step = 2})), "contiguous");
  EXPECT_REFUSED(opx::DTypeError, opx::to_arrow_tensor(x.astype(DType::bf16)), "bf16");
  EXPECT_REFUSED(opx::FormatError, opx::from_arrow(*arrow::MakeArrayOfNull(arrow::float32(), 2).ValueOrDie()),
                 "2 null");
  EXPECT_REFUSED(opx::DTypeError, opx::from_arrow(*arrow::MakeEmptyArray(arrow::date32()).ValueOrDie()),
                 "date32");
  EXPECT_TRUE(opx::from_arrow(*opx::to_arrow_array(x)).read_only());
}

#else

TEST(ArrowAdapter, IsTested) { GTEST_SKIP() << "pyarrow isn't in build/venv, where ./dev test puts it"; }

#endif

}  // namespace
}  // namespace opx_test
