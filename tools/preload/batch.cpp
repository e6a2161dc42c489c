#include "batch.hpp"

#include <cstring>

namespace opx::preload {
namespace {

namespace batch_argument {
enum : std::uint8_t { layout, trans, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, groups, sizes };
}  // namespace batch_argument

}  // namespace

Index Batch::group_count() const {
  const Word word = words_[batch_argument::groups];
  return wide_ ? static_cast<std::int64_t>(word) : static_cast<std::int32_t>(word);
}

Index Batch::integer(std::size_t argument, Index group) const {
  return wide_ ? reinterpret_cast<const std::int64_t*>(words_[argument])[group]
               : reinterpret_cast<const std::int32_t*>(words_[argument])[group];
}

Arguments Batch::product(Index group, Index item) const {
  using namespace batch_argument;
  Arguments product{};
  std::size_t next = 0;
  product.words[next++] = words_[layout];
  for (const auto option : {trans, trans_b})
    product.words[next++] = reinterpret_cast<const std::uint32_t*>(words_[option])[group];
  for (const auto size : {m, n, k}) product.words[next++] = integer(size, group);
  const auto factor = [&](std::size_t argument, double& by_value) {
    const Word address = words_[argument] + group * size_of(routine_.type);
    if (is_complex(routine_.type)) {
      product.words[next++] = address;
    } else {
      std::memcpy(&by_value, reinterpret_cast<const void*>(address), size_of(routine_.type));
    }
  };
  const auto matrix = [&](std::size_t argument) {
    product.words[next++] = reinterpret_cast<const Word*>(words_[argument])[item];
    product.words[next++] = integer(argument + 1, group);
  };
  factor(alpha, product.floats.first);
  matrix(a);
  matrix(b);
  factor(beta, product.floats.second);
  matrix(c);
  return product;
}

void Batch::for_each_group(const std::function<void(const Arguments&, Index)>& visit) const {
  for (Index group = 0, first = 0; group < group_count(); ++group) {
    const Index items = integer(batch_argument::sizes, group);
    if (items < 0) return;
    if (items > 0) visit(product(group, first), items);
    first += items;
  }
}

void Batch::for_each_item(const std::function<void(const Arguments&, Index)>& visit) const {
  for (Index group = 0, item = 0; group < group_count(); ++group) {
    const Index items = integer(batch_argument::sizes, group);
    if (items < 0) return;
    for (const Index end = item + items; item < end; ++item) visit(product(group, item), item);
  }
}

}  // namespace opx::preload
