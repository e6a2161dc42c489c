// The CPU recognises the Infs of a mask a vector at a time, and must miss nothing that lies among them.

#include <cmath>
#include <limits>

#include "opx/opx.hpp"
#include "support/errors.hpp"
#include "support/sweep/random_calls.hpp"
#include "support/targets.hpp"

namespace opx::test {
namespace {

OPX_SUITE_ON_EACH_CPU_TARGET(MaskCheck);

constexpr double masked_out = -std::numeric_limits<double>::infinity();

/// Returns zeros, with an intended Inf in place of every third.
Array every_third_masked(std::int64_t size, DType dtype, double inf = masked_out) {
  return where(remainder(arange(size), 3) > 0, zeros({size}, {.dtype = dtype}), inf);
}

/// Returns ones, with one other value that is no mask.
Array ones_but(std::int64_t size, DType dtype, std::int64_t position, Real value) {
  Values values(size, 1);
  values[position] = value;
  return vector_of(dtype, values).array();
}

/// These lie at the ends of vectors, of the check's pieces and of the array, both on and beside a mask.
Shape suspect_positions(std::int64_t size) {
  Shape places{0, 1, 2, 15, 16, 33, 511, 512, 1023, 1024, 2047, 2049, size - 3, size - 2, size - 1};
  std::erase_if(places, [size](std::int64_t place) { return place >= size; });
  return places;
}

TEST_P(MaskCheck, FindsOneOtherValueAmongTheMasks) {
  const ModeScope scope(Mode::any_panic);
  for (const DType dtype : float_dtypes) {
    for (const std::int64_t size : {5, 37, 2101}) {
      for (const double inf : {masked_out, -masked_out}) {
        const Array mask = every_third_masked(size, dtype, inf);
        Values expected(size, 1);
        for (std::int64_t i = 0; i < size; i += 3) expected[i] = inf;
        EXPECT_TRUE(holds(ones_but(size, dtype, 0, 1) + mask, dtype, expected));
        for (const std::int64_t position : suspect_positions(size)) {
          for (const Real value : {not_a_number, infinity, -infinity}) {
            const Array x = ones_but(size, dtype, position, value);
            const int form = static_cast<int>(position % 4);
            const Panic panic = opx_test::panic_of([&] {
              return form == 0   ? x + mask
                     : form == 1 ? mask + x
                     : form == 2 ? x - mask
                                 : add(x, mask, {.out = x});
            });
            ASSERT_TRUE(panic.nan_count() + panic.inf_count() == 1 && panic.index() == Dims{position})
                << panic.what();
          }
        }
      }
    }
  }
}

TEST_P(MaskCheck, FindsAnOverflowOrANanThatTheOpMakes) {
  constexpr std::int64_t size = 2101;
  const ModeScope scope(Mode::any_panic);
  for (const DType dtype : float_dtypes) {
    const Array mask = every_third_masked(size, dtype) + 2;
    for (const PanicOn on : {PanicOn::unintended, PanicOn::new_values}) {
      set_panic({.on = on});
      for (const std::int64_t position : suspect_positions(size)) {
        const Array factors =
            ones_but(size, dtype, position, position % 3 == 0 ? 0 : -format_of(dtype).highest);
        const Panic panic = opx_test::panic_of([&] { return mask * factors; });
        ASSERT_TRUE(panic.nan_count() + panic.inf_count() == 1 && panic.index() == Dims{position})
            << panic.what();
      }
    }
  }
}

TEST_P(MaskCheck, PassesTwoMasksAndFindsTheNanOfOneAgainstTheOther) {
  constexpr std::int64_t size = 2101;
  const ModeScope scope(Mode::any_panic);
  for (const DType dtype : float_dtypes) {
    const Array mask = every_third_masked(size, dtype);
    const Array scores = mask + 1;
    scores += mask;
    EXPECT_TRUE(holds(scores, dtype, values_of(mask + 1)));
    const Array other = where(arange(size) == 1500, -masked_out, mask);
    const Panic panic = opx_test::panic_of([&] { return add(scores, other, {.out = scores}); });
    EXPECT_TRUE(panic.nan_count() == 1 && panic.inf_count() == 0 && panic.index() == Dims{1500})
        << panic.what();
  }
}

// A result of this size is streamed.
TEST_P(MaskCheck, AHugeUnalignedOutIsWrittenExactly) {
  constexpr std::int64_t width = 2051;
  const ModeScope scope(Mode::any_panic);
  const Array mask = every_third_masked(width, DType::f32);
  const Array z =
      zeros({width * width + 1}, {.dtype = DType::f32}).slice(0, {.start = 1}).reshape({width, width});
  add(ones({width, 1}, {.dtype = DType::f32}), mask, {.out = z});
  const ModeScope unchecked(Mode::disabled);
  EXPECT_FALSE(opx::any(not_equal(z, mask + 1)).item<bool>());
}

TEST_P(MaskCheck, FindsOneOtherValueInBroadcastRows) {
  const ModeScope scope(Mode::any_panic);
  for (const DType dtype : {DType::f32, DType::bf16}) {
    for (const std::int64_t width : {7, 100, 1100}) {
      const Array mask = every_third_masked(width, dtype);
      const Array masked = ones({30, width}, {.dtype = dtype}) + mask;
      const Array keep = opx::isfinite(mask);
      const Array x = ones_but(30 * width, dtype, 29 * width - 2, -infinity).reshape({30, width});
      const Dims index{28, width - 2};
      EXPECT_EQ(opx_test::panic_of([&] { return x + mask; }).index(), index);
      EXPECT_EQ(opx_test::panic_of([&] { return where(keep, x, masked_out); }).index(), index);
      EXPECT_EQ(opx_test::panic_of([&] { return clip(masked, masked_out, x); }).index(), index);
      const Panic panic = opx_test::panic_of([&] {
        return masked - ones_but(30, dtype, 21, infinity).reshape({30, 1});
      });
      EXPECT_EQ(panic.index(), (Dims{21, 1}));
    }
  }
}

// The check of single elements looks for a second source only beside the first, so this shows which check
// ran.
TEST_P(MaskCheck, RecordsEachMaskAsASource) {
  const ModeScope scope(Mode::any_panic);
  const Array early = where(arange(3000) > 5, ones({3000}), masked_out);
  const Array late = ones({3000});
  late.slice(0, {.start = 2990}).assign(masked_out);
  const auto source_of = [](const Array& masked) {
    set_panic({.on = PanicOn::any});
    const std::string source(opx_test::panic_of([&] { return masked + 1; }).source());
    set_panic({});
    return source;
  };
  const std::string both = source_of(early + late);
  EXPECT_TRUE(opx_test::says(both, "passed to where"));
  EXPECT_TRUE(opx_test::says(both, "passed to assign"));
  // Where both operands hold the Inf, it is put down to the first.
  EXPECT_EQ(source_of(late + where(opx::isfinite(late), 1, masked_out)), source_of(late));
}

}  // namespace
}  // namespace opx::test
