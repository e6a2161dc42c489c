#include "call.hpp"

#include <bit>
#include <cstring>

#include "support/process/float_mode.hpp"

namespace opx::preload {
namespace {

const std::byte* bytes_at(const void* address) { return static_cast<const std::byte*>(address); }

}  // namespace

Index flop_count(flops::Count count, Index m, Index n, Index k, bool on_right) {
  const DefaultFloatMode float_mode;
  // The compiler may move arithmetic out of the block, unless it begins and ends at a volatile.
  const volatile Index sizes[] = {m, n, k};
  const auto size = [&](int i) { return static_cast<double>(sizes[i]); };
  // The sizes of a call that BLAS will refuse may be anything.
  const volatile auto total =
      static_cast<Index>(std::clamp(count({size(0), size(1), size(2), on_right}), 0.0, 0x1p60));
  return total;
}

Call::Call(const Routine& called, const Arguments& arguments, bool wide)
    : routine(called), arguments_(arguments), wide_(wide) {
  routine.signature(*this);
}

Index Call::integer() {
  size_arguments_.integers |= 1U << next_word_;
  return integer_argument(arguments_.words[next_word_++], routine.is_cblas(), wide_);
}

Index Call::extent() {
  const Index given = integer();
  require(given >= 0);
  return std::max<Index>(given, 0);
}

char Call::letter(std::string_view letters) {
  size_arguments_.options |= 1U << next_word_;
  const auto given = static_cast<char>(*static_cast<const char*>(pointer()) & ~('a' - 'A'));
  require(std::ranges::count(letters, given) > 0);
  return given;
}

char Call::option(std::string_view letters, int first) {
  if (!routine.is_cblas()) return letter(letters);
  size_arguments_.options |= 1U << next_word_;
  const std::uint32_t place = static_cast<std::uint32_t>(arguments_.words[next_word_++]) - first;
  require(place < letters.size());
  return letters[place < letters.size() ? place : 0];
}

Operand& Call::add_scalar(const char* name, const void* value, Type type, unsigned reach) {
  static constexpr Shape single{1, 1, Storage::list};
  Operand& operand = next_operand(name, value, type, reach);
  operand.region.shape = single;
  operand.region.stride = 1;
  operand.is_scalar = true;
  return operand;
}

Call::Factor Call::scalar(const char* name, Type type) {
  const Floats& floats = arguments_.floats;
  const bool by_value = routine.is_cblas() && !is_complex(type);
  const std::byte* const value =
      bytes_at(by_value ? (next_float_++ == 0 ? &floats.first : &floats.second) : pointer());
  require(value != nullptr);
  if (value == nullptr) return Factor::other;
  add_scalar(name, value, type, reach::all);
  const auto factor = [&](auto one) {
    using Float = FloatBits<decltype(one)>;
    if (is_complex(type) && (Float::at(value, 1) & ~Float::sign) != 0) return Factor::other;
    if ((Float::at(value, 0) & ~Float::sign) == 0) return Factor::zero;
    return Float::at(value, 0) == one ? Factor::one : Factor::other;
  };
  return real_of(type) == Type::s ? factor(std::bit_cast<std::uint32_t>(1.0F))
                                  : factor(std::bit_cast<std::uint64_t>(1.0));
}

Call& Call::real_scalar(const char* name) {
  scalar(name, real_of(routine.type));
  return *this;
}

void Call::take_one(Argument argument) {
  const bool complex = is_complex(routine.type);
  // clang-format off
  switch (argument) {
    case Argument::layout:     has_layout_ = true;
                               row_major_ = routine.is_cblas() && option("RC", 101) == 'R'; break;
    case Argument::trans:      trans = option("NTC", 111); break;
    case Argument::trans_b:    trans_b = option("NTC", 111); break;
    case Argument::uplo:       upper = option("UL", 121) == 'U'; break;
    case Argument::diag:       unit = option("NU", 131) == 'U'; break;
    case Argument::side:       left = option("LR", 141) == 'L'; break;
    case Argument::m:          m = extent(); unchecked_if(m == 0); break;
    case Argument::n:          n = extent(); unchecked_if(n == 0); break;
    case Argument::nrhs:       k = extent(); unchecked_if(k == 0); break;
    case Argument::k:          k = extent(); break;
    case Argument::kl:         kl = extent(); break;
    case Argument::ku:         ku = extent(); break;
    case Argument::alpha:      alpha_ = scalar("alpha", routine.type); break;
    case Argument::real_alpha: alpha_ = scalar("alpha", real_of(routine.type)); break;
    case Argument::beta:       beta_ = scalar("beta", routine.type); break;
    case Argument::real_beta:  beta_ = scalar("beta", real_of(routine.type)); break;
    case Argument::other:
    case Argument::work:       pointer(); break;
    case Argument::lwork:      is_query_ |= integer() == -1; break;
    case Argument::rwork:      if (complex) pointer(); break;
    case Argument::lrwork:     if (complex) is_query_ |= integer() == -1; break;
    case Argument::info:       info_ = pointer(); break;
  }
  // clang-format on
}

[[gnu::flatten]] Call& Call::take(std::initializer_list<Argument> arguments) {
  for (const Argument argument : arguments) take_one(argument);
  return *this;
}

Operand& Call::next_operand(const char* name, const void* first, Type type, unsigned reach) {
  Operand& operand = operands_[operand_count_++];
  operand.name = name;
  operand.region.first = bytes_at(first);
  operand.region.type = type;
  operand.reach = reach;
  operand.overwritten = operand.checked = operand.is_scalar = false;
  return operand;
}

// The fields are copied one by one, since loading a whole struct that was just stored in parts stalls the
// CPU.
[[gnu::flatten]] Operand& Call::array(const char* name, const Shape& given, unsigned reach) {
  Operand& operand = next_operand(name, pointer(), routine.type, reach);
  Shape& shape = operand.region.shape;
  const bool by_rows = row_major_ && given.is_matrix();
  shape.rows = by_rows ? given.columns : given.rows;
  shape.columns = by_rows ? given.rows : given.columns;
  shape.storage = given.storage;
  shape.below = by_rows ? given.above : given.below;
  shape.above = by_rows ? given.below : given.above;
  shape.skips_diagonal = given.skips_diagonal;
  shape.flipped = given.flipped != by_rows;
  const Index stride = shape.storage != Storage::packed && shape.storage != Storage::list ? integer() : 1;
  operand.region.stride = stride;
  if (shape.storage == Storage::full) require(stride >= std::max<Index>(shape.rows, 1));
  if (shape.storage == Storage::band) require(stride > shape.below + shape.above);
  if (shape.storage == Storage::vector && has_layout_) require(stride != 0);
  return operand;
}

Call& Call::reads(const char* name, const Shape& shape, unsigned reach) {
  if (shape.rows == 0 || shape.columns == 0) alpha_ = Factor::zero;
  array(name, shape, alpha_ == Factor::zero ? 0 : reach);
  return *this;
}

Call& Call::writes(const char* name, const Shape& shape) {
  Operand& operand = array(name, shape, 0);
  operand.overwritten = operand.checked = true;
  return *this;
}

Call& Call::replaces(const char* name, const Shape& shape, unsigned reach) {
  writes(name, shape);
  // LAPACK has no alpha.
  const bool is_read = alpha_ != Factor::zero || !has_layout_;
  operands_[operand_count_ - 1].reach = is_read ? reach : 0;
  return *this;
}

Call& Call::updates(const char* name, const Shape& shape) {
  unchecked_if(alpha_ == Factor::zero && beta_ == Factor::one).writes(name, shape);
  operands_[operand_count_ - 1].reach = beta_ == Factor::zero ? 0 : reach::element;
  return *this;
}

Call& Call::destroys(const char* name, const Shape& shape, unsigned reach) {
  array(name, shape, reach).overwritten = true;
  return *this;
}

Call& Call::real() {
  operands_[operand_count_ - 1].region.type = real_of(routine.type);
  return *this;
}

Call& Call::rewrites(std::string_view name, const Shape& shape) {
  const auto taken = std::ranges::find(operands(), name, &Operand::name);
  Operand result{.name = taken->name, .region = taken->region, .overwritten = true, .checked = true};
  result.region.shape = shape;
  add(result);
  return require(result.region.stride >= shape.rows);
}

Call& Call::returns(Type type) {
  const void* const place = routine.is_cblas() && is_complex(type) ? pointer() : &result_;
  Operand& result = add_scalar("result", place, type, 0);
  result.overwritten = result.checked = true;
  return *this;
}

void Call::set_result(const Floats& result) {
  result_ = result;
#ifdef __aarch64__
  // The parts of a complex float come in two registers.
  if (routine.type == Type::c) std::memcpy(reinterpret_cast<float*>(&result_) + 1, &result.second, 4);
#endif
}

Index Call::flops() const {
  if (!valid_) return 0;
  const Index count = count_flops_ != nullptr ? flop_count(count_flops_, m, n, k, !left) : flops_;
  return is_complex(routine.type) ? 4 * count : count;
}

Call& Call::unchecked_if(bool condition) {
  unchecked_ |= condition;
  return *this;
}

Call& Call::require(bool condition) {
  valid_ &= condition;
  return *this;
}

Index Call::bytes() const {
  Index total = 0;
  for (const Operand& operand : operands()) {
    if (!operand.is_scalar) total += operand.region.shape.size() * size_of(operand.region.type);
  }
  return valid_ ? total : 0;
}

SizeArguments size_arguments_of(const Routine& routine) {
  // The signature reads a made-up call, each of whose arguments points at zeros.
  static constexpr std::array<Word, 2> zeros{};
  Arguments arguments{};
  arguments.words.fill(reinterpret_cast<Word>(&zeros));
  return Call(routine, arguments, false).size_arguments();
}

}  // namespace opx::preload
