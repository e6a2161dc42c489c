#include "array/elements/strings.hpp"

#include <utf8.h>

#include <utility>

#include "array/state.hpp"

namespace opx {
namespace {

struct TextStore {
  std::string text;
  std::vector<std::string_view> elements;
};

void collect_strings(const std::string_view* first, const Layout& layout, std::size_t axis,
                     std::vector<std::string_view>& found) {
  if (axis == layout.rank()) return found.push_back(*first);
  for (std::int64_t i = 0; i < layout.shape[axis]; ++i)
    collect_strings(first + i * layout.strides[axis], layout, axis + 1, found);
}

}  // namespace

bool is_utf8(std::string_view text) { return utf8::is_valid(text.begin(), text.end()); }

Array TextBuilder::finish(const Dims& shape, Order order) && {
  const auto store = std::make_shared<TextStore>();
  store->text = std::move(text_);
  store->elements.reserve(ends_.size());
  std::size_t start = 0;
  for (const std::size_t end : ends_) {
    store->elements.emplace_back(store->text.data() + start, end - start);
    start = end;
  }
  return make_array(borrow_host_buffer(store->elements.data(), store), DType::utf8,
                    dense_layout(shape, order), 0, {.read_only = true});
}

std::vector<std::string_view> strings_of(const Array& text) {
  const ArrayState& state = state_of(text);
  std::vector<std::string_view> found;
  if (state.layout.size == 0) return found;
  found.reserve(static_cast<std::size_t>(state.layout.size));
  collect_strings(reinterpret_cast<const std::string_view*>(state.address()), state.layout, 0, found);
  return found;
}

Array copy_of_text(const Array& text, Order order) {
  TextBuilder builder;
  for (const std::string_view element : strings_of(order == Order::c ? text : text.transpose()))
    builder.add(element);
  return std::move(builder).finish(text.shape(), order);
}

}  // namespace opx
