// No BLAS or LAPACK routine may touch a byte outside its operands. Each lies against a page that faults.

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <complex>
#include <csignal>
#include <map>

#include "support/checks.hpp"
#include "support/sweep/sweep.hpp"

namespace opx_test::guard_pages {
namespace {

using opx::Array;
using opx::Dims;
using opx::DType;
using std::int64_t;

/// The shapes of each routine's operands and then of its `out`, in the extents m, n and k. The routines that
/// take `trans` or `side` get their first operand turned to fit. "i" is the indices 0 to n - 1.
const std::map<std::string, std::vector<std::string>> shapes{
    {"dot", {"n", "n", ""}},
    {"dotc", {"n", "n", ""}},
    {"nrm2", {"n", ""}},
    {"asum", {"n", ""}},
    {"iamax", {"n"}},
    {"iamin", {"n"}},
    {"axpy", {"n", "n", "n"}},
    {"scal", {"n", "n"}},
    {"rot", {"n", "n", "n"}},
    {"swap", {"n", "n"}},
    {"gemv", {"mn", "n", "m"}},
    {"symv", {"nn", "n", "n"}},
    {"trsv", {"nn", "n", "n"}},
    {"ger", {"m", "n", "mn", "mn"}},
    {"geru", {"m", "n", "mn", "mn"}},
    {"gerc", {"m", "n", "mn", "mn"}},
    {"gemm", {"mk", "kn", "mn"}},
    {"symm", {"nn", "nm", "nm"}},
    {"syrk", {"nk", "nn"}},
    {"syr2k", {"nk", "nk", "nn"}},
    {"herk", {"nk", "nn"}},
    {"trmm", {"nn", "nm", "nm"}},
    {"trsm", {"nn", "nm", "nm"}},
    {"potrf", {"nn", "nn"}},
    {"potrs", {"nn", "nm", "nm"}},
    {"getrf", {"mn", "mn"}},
    {"getrs", {"nn", "i", "nm", "nm"}},
    {"solve", {"nn", "nm", "nm"}},
    {"inverse", {"nn", "nn"}},
    {"geqrf", {"mn"}},
    {"gesvd", {"mn"}},
    {"syev", {"nn"}},
    {"heev", {"nn"}},
    {"det", {"nn", ""}},
    {"slogdet", {"nn"}},
    {"rcond", {"nn", ""}},
    {"lstsq", {"mn", "mk"}},
    {"pinv", {"mn", "nm"}},
    {"matrix_rank", {"mn"}},
    {"matrix_norm", {"mn"}},
    {"matrix_power", {"nn", "nn"}},
    {"cross", {"n3", "n3", "n3"}},
    {"tensordot", {"mk", "kn"}},
    {"to_sparse", {"n"}},
    {"to_dense", {"n", "i", "n"}},
    {"sparse_iamax", {"n", "i"}},
    {"sparse_dot", {"n", "n", "i", ""}},
    {"sparse_asum", {"n", "i", ""}},
    {"sparse_nrm2", {"n", "i", ""}},
    {"sparse_axpy", {"n", "n", "i", "n"}},
    {"sparse_scal", {"n", "i", "n"}},
};

/// Only to_sparse and to_dense take other dtypes than these, and they move those in the same way.
const std::map<DType, int64_t> widths{{DType::f16, 2}, {DType::bf16, 2},  {DType::f32, 4}, {DType::f64, 8},
                                      {DType::c64, 8}, {DType::c128, 16}, {DType::i64, 8}};

/// Memory between two pages that can't be touched. A touch is counted, and then let through.
class GuardedMemory {
 public:
  static constexpr std::size_t bytes = std::size_t{1} << 20U;
  static constexpr std::size_t guard_bytes = std::size_t{1} << 16U;

  GuardedMemory()
      : mapped_(static_cast<std::byte*>(mmap(nullptr, bytes + 2 * guard_bytes, PROT_READ | PROT_WRITE,
                                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    protect(PROT_NONE);
  }
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory() { munmap(mapped_, bytes + 2 * guard_bytes); }

  [[nodiscard]] std::byte* place(std::size_t used, bool at_end) const {
    return mapped_ + guard_bytes + (at_end ? bytes - used : 0);
  }

  bool let_through(const void* address) {
    if (address < mapped_ || address >= mapped_ + bytes + 2 * guard_bytes) return false;
    touched_ = true;
    protect(PROT_READ | PROT_WRITE);
    return true;
  }

  /// Returns whether a guard page was touched since the last call.
  bool was_touched() {
    if (!touched_.exchange(false)) return false;
    protect(PROT_NONE);
    return true;
  }

 private:
  void protect(int access) const {
    mprotect(mapped_, guard_bytes, access);
    mprotect(mapped_ + guard_bytes + bytes, guard_bytes, access);
  }

  std::byte* mapped_;
  std::atomic<bool> touched_{false};
};

class GuardPages : public FreshSettings {
 protected:
  void SetUp() override {
    FreshSettings::SetUp();
    running = this;
    struct sigaction action {};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int /*signal*/, siginfo_t* fault, void* /*context*/) {
      for (GuardedMemory& memory : running->memories) {
        if (memory.let_through(fault->si_addr)) return;
      }
      sigaction(SIGSEGV, &running->earlier_, nullptr);
    };
    sigaction(SIGSEGV, &action, &earlier_);
  }
  void TearDown() override { sigaction(SIGSEGV, &earlier_, nullptr); }

  /// Makes a diagonally dominant matrix, or a vector, whose first or last byte is beside a guard page. A
  /// `gap` is left between its columns or rows, or between a vector's elements.
  Array place(std::size_t slot, DType dtype, const Dims& shape, bool by_columns, int64_t gap, bool at_end) {
    Dims strides;
    if (shape.size() == 1) strides = {1 + gap};
    if (shape.size() == 2) strides = by_columns ? Dims{1, shape[0] + gap} : Dims{shape[1] + gap, 1};
    int64_t span = 1;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) span += (shape[axis] - 1) * strides[axis];
    Array placed = opx::wrap(static_cast<void*>(memories[slot].place(span * widths.at(dtype), at_end)), dtype,
                             shape, strides);
    if (dtype == DType::i64) {
      placed.assign(opx::arange(0, shape[0], 1, {.dtype = dtype}));
    } else {
      const Array values = values_.slice(0, {.stop = shape.empty() ? 1 : shape[0]})
                               .slice(1, {.stop = shape.size() > 1 ? shape[1] : 1});
      placed.assign(values.astype(dtype).reshape(shape));
    }
    return placed;
  }

  /// Runs the routine with these orders of its arrays, one to a bit, and with drawn options.
  void run(const opx::OpInfo& op, DType dtype, const std::map<char, int64_t>& extents, unsigned orders,
           bool at_end) {
    std::vector<std::string> letters = shapes.at(op.name.substr(op.name.find('.') + 1));
    const auto takes = [&](const std::string& option) { return std::ranges::count(op.options, option) > 0; };
    const auto turn = [&](std::size_t slot) { std::ranges::reverse(letters[slot]); };
    opx::Attributes attributes;
    for (const char* const flag : {"conjugate", "conjugate_a", "conjugate_b", "unit_diagonal", "full"}) {
      if (takes(flag)) attributes[flag] = random_.coin();
    }
    if (takes("uplo")) attributes["uplo"] = random_.pick({opx::Uplo::lower, opx::Uplo::upper});
    if (takes("length")) attributes["length"] = extents.at('n');
    if (takes("n")) attributes["n"] = random_.pick({-2, 3});
    if (takes("ord")) attributes["ord"] = random_.pick({"fro", "1", "inf", "2"});
    if (takes("a_axes")) attributes["axes"] = 1;
    if (takes("beta")) attributes["beta"] = random_.pick({0.0, 2.0});
    if (takes("trans") && random_.coin()) {
      attributes["trans"] = true;
      turn(0);
      if (op.name == "linalg.syr2k") turn(1);
    }
    if (takes("side") && random_.coin()) {
      attributes["side"] = opx::Side::right;
      turn(1);
      turn(2);
    }
    std::vector<Array> arrays;
    for (std::size_t slot = 0; slot < letters.size(); ++slot) {
      Dims shape;
      for (const char letter : letters[slot]) shape.push_back(extents.at(letter));
      const bool bit = ((orders >> slot) & 1U) != 0;
      const int64_t gap = shape.size() == 1 ? (bit ? 2 : 0) : random_.pick({0, 0, 3});
      const bool is_norm = shape.empty() && op.operands.size() == 1 && op.name != "linalg.det";
      const DType own = letters[slot] == "i" ? DType::i64 : is_norm ? opx::test::part_of(dtype) : dtype;
      arrays.push_back(place(slot, own, shape, bit, gap, at_end));
    }
    std::vector<Array> operands(arrays.begin(), arrays.begin() + std::ssize(op.operands));
    if (arrays.size() > operands.size()) attributes[takes("out") ? "out" : "out_x"] = arrays.back();
    ASSERT_EQ(arrays.size() > operands.size(), takes("out") || takes("out_x")) << op.name;
    if (takes("out_y")) attributes["out_y"] = place(3, dtype, arrays[0].shape(), false, 0, at_end);
    opx::execute(op.name, operands, attributes);
    for (std::size_t slot = 0; slot < memories.size(); ++slot) {
      if (!memories[slot].was_touched()) continue;
      std::ostringstream call;
      for (const Array& array : arrays) call << ' ' << array.shape() << " by " << array.strides();
      ADD_FAILURE() << op.name << " of " << dtype << " went " << (at_end ? "past" : "before") << " array "
                    << slot << " of" << call.str() << (attributes.contains("trans") ? ", trans" : "");
    }
  }

  std::array<GuardedMemory, 4> memories;

 private:
  static constexpr int64_t largest_extent = 70;
  static inline GuardPages* running = nullptr;

  struct sigaction earlier_ {};
  Random random_{7};
  Array values_ = opx::eye(largest_extent, {.dtype = DType::f64}) * 2 + 1.0 / largest_extent;
};

TEST_F(GuardPages, ATouchAtEitherEndIsSeen) {
  static_cast<void>(*static_cast<volatile std::byte*>(memories[0].place(0, true)));
  static_cast<void>(*static_cast<volatile std::byte*>(memories[1].place(0, false) - 1));
  EXPECT_TRUE(memories[0].was_touched() && memories[1].was_touched());
  EXPECT_FALSE(memories[0].was_touched());
}

TEST_F(GuardPages, ATransposedComplexGemvReadsNothingPastX) {
  for (const DType dtype : {DType::c64, DType::c128}) {
    for (const int64_t n : {6, 10, 70}) {
      const Array a = opx::ones({n, n}, {.dtype = dtype});
      const Array x = place(0, dtype, {n}, false, 0, true);
      x.assign(opx::ones({n}, {.dtype = dtype}));
      EXPECT_EQ(opx::linalg::gemv(a, x, {.trans = true}).to_vector<std::complex<double>>(),
                std::vector<std::complex<double>>(n, static_cast<double>(n)));
      EXPECT_FALSE(memories[0].was_touched()) << dtype << ' ' << n;
    }
  }
}

TEST_F(GuardPages, TallTablesAndAllPairsStayInsideTheirOperands) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const auto& [rows, columns] : {std::pair<int64_t, int64_t>{257, 3}, {384, 13}, {259, 37}}) {
      for (unsigned choices = 0; choices < 4; ++choices) {
        const auto table = [&, m = rows, n = columns](std::size_t slot) {
          void* const first = memories[slot].place(m * n * widths.at(dtype), choices % 2 == 1);
          Array placed = opx::wrap(first, dtype, {m, n}, choices / 2 == 1 ? Dims{1, m} : Dims{n, 1});
          placed.assign(1);
          return placed;
        };
        const Array square = place(2, dtype, {columns, columns}, false, 0, choices % 2 == 1);
        opx::linalg::trsm(square, table(0), {.side = opx::Side::right, .out = table(1)});
        opx::euclidean_distance(table(0), square, {.all_pairs = true, .out = table(1)});
        opx::linalg::syrk(table(0), {.trans = true, .out = square});
        for (GuardedMemory& memory : memories)
          EXPECT_FALSE(memory.was_touched()) << dtype << columns << ' ' << choices;
      }
    }
  }
}

TEST_F(GuardPages, BatchesOfTinyMatricesStayInsideTheirOperands) {
  constexpr int64_t items = 11;
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const int64_t n : {2, 3, 4, 6}) {
      for (const int64_t m : {1, 3, 5}) {
        for (const bool at_end : {false, true}) {
          const auto batch = [&](std::size_t slot, int64_t columns) {
            void* const first = memories[slot].place(items * n * columns * widths.at(dtype), at_end);
            Array placed = opx::wrap(first, dtype, {items, n, columns});
            placed.assign(1);
            return placed;
          };
          const Array a = batch(0, n);
          a.diagonal() += 4;
          opx::linalg::gemm(a, batch(1, m), {.out = batch(2, m)});
          opx::linalg::potrs(a, batch(1, m), {.out = batch(2, m)});
          opx::linalg::solve(a, batch(1, m), {.out = batch(2, m)});
          opx::linalg::inverse(a, {.out = batch(2, n)});
          opx::linalg::det(a);
          for (GuardedMemory& memory : memories)
            EXPECT_FALSE(memory.was_touched()) << dtype << ' ' << n << ' ' << m;
        }
      }
    }
  }
}

TEST_F(GuardPages, NoRoutineLeavesItsOperands) {
  Random random(1);
  // Kernels are unrolled by up to 32, and trsv takes blocks of 64.
  const std::vector<int64_t> sizes{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 18, 33, 66};
  std::size_t routines = 0;
  for (const opx::OpInfo& op : opx::ops()) {
    if (op.op_class != "linalg") continue;
    const auto found = shapes.find(op.name.substr(op.name.find('.') + 1));
    ASSERT_NE(found, shapes.end()) << "give the shapes of " << op.name;
    ++routines;
    for (const DType dtype : op.dtypes) {
      if (!widths.contains(dtype) || dtype == DType::i64) continue;
      for (unsigned orders = 0; orders < 1U << found->second.size(); ++orders) {
        for (const int64_t n : sizes) {
          const auto any_size = [&] { return sizes[random.between(0, std::ssize(sizes) - 1)]; };
          for (const bool at_end : {false, true})
            run(op, dtype, {{'n', n}, {'i', n}, {'3', 3}, {'m', any_size()}, {'k', any_size()}}, orders,
                at_end);
        }
      }
    }
  }
  EXPECT_EQ(routines, shapes.size());
}

}  // namespace
}  // namespace opx_test::guard_pages
