#pragma once

#include <array>
#include <initializer_list>
#include <span>
#include <string_view>

#include "region.hpp"
#include "routine.hpp"
#include "size_arguments.hpp"
#include "support/common/flops.hpp"

namespace opx::preload {

/// The arguments that aren't arrays of floats. Each is skipped by the routines that lack it: `layout` by
/// Fortran's, `rwork` and `lrwork` by the real ones.
enum class Argument : std::uint8_t {
  layout,
  trans,
  trans_b,
  uplo,
  side,
  diag,
  m,
  n,
  k,
  kl,
  ku,
  nrhs,
  alpha,
  real_alpha,
  beta,
  real_beta,
  other,
  work,
  lwork,
  rwork,
  lrwork,
  info
};

/// Which elements of the results an operand's element [i, j] reaches. A vector's index is i.
namespace reach {
inline constexpr unsigned row_i = 1;
inline constexpr unsigned row_j = 2;
inline constexpr unsigned column_i = 4;
inline constexpr unsigned column_j = 8;
inline constexpr unsigned element = 16;
inline constexpr unsigned all = 32;
/// This flag, added to the others, says that the element reaches no other operand.
inline constexpr unsigned only_itself = 64;
}  // namespace reach

struct Operand {
  const char* name = "";
  Region region{};
  /// The `reach` flags, or 0 if the routine doesn't read the operand.
  unsigned reach = 0;
  bool overwritten = false;
  /// Whether the operand holds a result afterwards, which the panic modes check.
  bool checked = false;
  bool is_scalar = false;
};

/// Evaluates `count`, and leaves the program's floating-point flags as they are.
Index flop_count(flops::Count count, Index m, Index n, Index k = 0, bool on_right = false);

/// One call, as its routine's signature takes its arguments from left to right.
class Call {
 public:
  static constexpr std::size_t most_operands = 7;

  /// `wide` is whether the library's integers have 64 bits.
  Call(const Routine& called, const Arguments& arguments, bool wide);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  Call& take(std::initializer_list<Argument> arguments);
  /// Takes an option, which must be one of `letters`.
  char letter(std::string_view letters);
  /// Takes a real number that is only read.
  Call& real_scalar(const char* name);
  const void* pointer() { return reinterpret_cast<const void*>(arguments_.words[next_word_++]); }
  Index integer();

  // Each of these takes an array, and its leading dimension or increment if its storage has one.
  Call& reads(const char* name, const Shape& shape, unsigned reach = reach::all);
  Call& writes(const char* name, const Shape& shape);
  /// The routine reads the array, unless alpha is 0, and then writes it.
  Call& replaces(const char* name, const Shape& shape, unsigned reach = reach::all);
  /// The routine scales the array by beta and adds to it.
  Call& updates(const char* name, const Shape& shape);
  /// The routine reads the array, and leaves nothing of use in it.
  Call& destroys(const char* name, const Shape& shape, unsigned reach = reach::all);

  /// The last array is real, even if the routine is complex.
  Call& real();
  /// The array `name`, taken before, gets a result of this shape.
  Call& rewrites(std::string_view name, const Shape& shape);
  Call& returns(Type type);
  /// Takes the count for the real routine. A complex one does four times as many.
  Call& flops(Index count) {
    flops_ = count;
    return *this;
  }
  Call& flops(flops::Count count) {
    count_flops_ = count;
    return *this;
  }
  /// Nothing is checked if `condition` holds, as when the routine returns at once.
  Call& unchecked_if(bool condition);
  /// The routine refuses its arguments unless `condition` holds.
  Call& require(bool condition);
  void add(const Operand& operand) { operands_[operand_count_++] = operand; }

  void set_result(const Floats& result);

  [[nodiscard]] std::span<const Operand> operands() const { return {operands_.data(), operand_count_}; }
  /// Whether the call only asks how much workspace is needed.
  [[nodiscard]] bool is_query() const { return is_query_; }
  /// If this is false, the preload must not touch the call's arrays.
  [[nodiscard]] bool is_checked() const { return valid_ && !unchecked_; }
  /// Whether LAPACK's `info` isn't 0, which is known only after the call.
  [[nodiscard]] bool has_failed() const { return info_ != nullptr && integer_at(info_, wide_) != 0; }
  [[nodiscard]] SizeArguments size_arguments() const { return size_arguments_; }
  [[nodiscard]] Index flops() const;
  [[nodiscard]] Index bytes() const;

  const Routine& routine;
  /// A size that the routine doesn't have is -1. `k` is also LAPACK's `nrhs`.
  Index m = -1;
  Index n = -1;
  Index k = -1;
  Index kl = 0;
  Index ku = 0;
  char trans = 'N';
  char trans_b = 'N';
  bool upper = false;
  bool left = false;
  bool unit = false;

 private:
  enum class Factor : std::uint8_t { zero, one, other };

  void take_one(Argument argument);
  Index extent();
  /// `first` is CBLAS's number for the first letter.
  char option(std::string_view letters, int first);
  Factor scalar(const char* name, Type type);
  Operand& next_operand(const char* name, const void* first, Type type, unsigned reach);
  Operand& add_scalar(const char* name, const void* value, Type type, unsigned reach);
  Operand& array(const char* name, const Shape& given, unsigned reach);

  const Arguments& arguments_;
  std::size_t next_word_ = 0;
  std::size_t next_float_ = 0;
  bool wide_;
  bool row_major_ = false;
  /// Only the routines of BLAS levels 2 and 3 have a layout.
  bool has_layout_ = false;
  bool valid_ = true;
  bool unchecked_ = false;
  bool is_query_ = false;
  Factor alpha_ = Factor::one;
  Factor beta_ = Factor::one;
  const void* info_ = nullptr;
  SizeArguments size_arguments_{};
  Index flops_ = 0;
  flops::Count count_flops_ = nullptr;
  Floats result_{};
  std::size_t operand_count_ = 0;
  // The union leaves them uninitialised, which spares a small call much of its cost.
  union {
    std::array<Operand, most_operands> operands_;
  };
};

/// Returns those that every call of the routine has. Some options add more, as the range of `syevr` does.
SizeArguments size_arguments_of(const Routine& routine);

}  // namespace opx::preload
