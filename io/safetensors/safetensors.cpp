#include "io/safetensors/safetensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "io/safetensors/header.hpp"
#include "io/safetensors/shared_blocks.hpp"
#include "ops/array/reads.hpp"

namespace opx::io {
namespace {

/// Returns the numbers below `count`, sorted stably by `key`.
template <class Key>
std::vector<std::size_t> tensor_order_by(std::size_t count, const Key& key) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](std::size_t x, std::size_t y) { return std::pair(key(x), x) < std::pair(key(y), y); });
  return order;
}

/// The format wants each tensor to begin where the one before it ends. Returns the size of them all.
std::uint64_t check_tensor_offsets(const std::vector<TensorEntry>& tensors,
                                   const std::vector<std::size_t>& order, const FileCall& call) {
  const TensorEntry* previous = nullptr;
  std::uint64_t end = 0;
  for (const std::size_t i : order) {
    const TensorEntry& tensor = tensors[i];
    const auto refuse_offsets = [&](std::string_view problem) {
      call.refuse(fmt::format("tensor {} has the data_offsets [{}, {}], {}. Download or save the file again.",
                              quoted_name(tensor.name), tensor.begin, tensor.end, problem));
    };
    if (tensor.end < tensor.begin) refuse_offsets("which end before they begin");
    const std::optional<DType> dtype = dtype_of_safetensors(tensor.type);
    if (dtype && tensor.end - tensor.begin != byte_count(*dtype, tensor.shape)) {
      refuse_offsets(fmt::format("but {}{} takes {} bytes", to_string(*dtype), to_string(tensor.shape),
                                 byte_count(*dtype, tensor.shape)));
    }
    if (tensor.begin < end) refuse_offsets("which overlap those of " + quoted_name(previous->name));
    if (tensor.begin > end) refuse_offsets(fmt::format("which leave a gap after byte {}", end));
    previous = &tensor;
    end = tensor.end;
  }
  return end;
}

[[noreturn]] void refuse_cut_tensor(const TensorEntry& tensor, const FileCall& call) {
  call.refuse(
      fmt::format("tensor {} has the data_offsets [{}, {}], which pass the file's end. The file was cut "
                  "short: download or "
                  "save it again.",
                  quoted_name(tensor.name), tensor.begin, tensor.end));
}

[[noreturn]] void refuse_bytes_after_tensors(const FileCall& call) {
  call.refuse("it has more bytes after its last tensor. Download or save the file again.");
}

void check_tensors_fill(std::size_t size, const std::vector<TensorEntry>& tensors,
                        const std::vector<std::size_t>& order, const FileCall& call) {
  for (const std::size_t i : order) {
    if (tensors[i].end > size) refuse_cut_tensor(tensors[i], call);
  }
  if (size > (order.empty() ? 0 : tensors[order.back()].end)) refuse_bytes_after_tensors(call);
}

/// Refuses a call that can't be met, before any tensor is read.
std::vector<bool> choose_tensors(const std::vector<TensorEntry>& tensors, const Reading& reading) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const TensorEntry& tensor : tensors) names.push_back(reading.full_name(tensor.name, names.size()));
  reading.check_choice(names);
  std::vector<bool> is_wanted(tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    is_wanted[i] = reading.options.name.empty() || reading.options.name == names[i];
    if (!is_wanted[i] || dtype_of_safetensors(tensors[i].type)) continue;
    reading.call.refuse(fmt::format(
        "tensor {} has the dtype {}, which opx doesn't have. Save it in a wider dtype, or load the "
        "other tensors with the option name.",
        quoted_name(names[i]), excerpt(tensors[i].type)));
  }
  return is_wanted;
}

}  // namespace

void read_safetensors(InputFile& file, Reading& reading) {
  const FileCall& call = reading.call;
  SafetensorsHeader header = read_safetensors_header(file, call);
  std::vector<TensorEntry>& tensors = header.tensors;
  const std::vector<std::size_t> order = tensor_order_by(
      tensors.size(), [&](std::size_t i) { return std::pair(tensors[i].begin, tensors[i].end); });
  const std::uint64_t size = check_tensor_offsets(tensors, order, call);
  if (file.knows_size()) check_tensors_fill(file.available(SIZE_MAX), tensors, order, call);
  if (reading.depth > 0) reading.limit.check_claim(size, call);
  const std::vector<bool> is_wanted = choose_tensors(tensors, reading);

  // A stream has yet to show that it holds what the header claims, so its tensors are allocated one by one.
  std::vector<Array> arrays =
      file.knows_size() ? arrays_in_shared_blocks(tensors, is_wanted) : std::vector<Array>(tensors.size());
  for (const std::size_t i : order) {
    const TensorEntry& tensor = tensors[i];
    const std::size_t bytes = tensor.end - tensor.begin;
    if ((is_wanted[i] ? file.available(bytes) : file.discard(bytes)) < bytes) refuse_cut_tensor(tensor, call);
    if (!is_wanted[i]) continue;
    if (!arrays[i].has_value())
      arrays[i] = host_array(*dtype_of_safetensors(tensor.type), tensor.shape, call);
    read_into(file, arrays[i], std::endian::little, call);
  }
  if (!file.peek(1).empty()) refuse_bytes_after_tensors(call);

  for (std::size_t i = 0; i < tensors.size(); ++i)
    reading.offer(std::move(tensors[i].name), std::move(arrays[i]));
  if (!header.metadata_keys.empty() && reading.options.name.empty())
    reading.warn(fmt::format("its __metadata__ is skipped: {}.", excerpts(header.metadata_keys)));
}

Output write_safetensors(const std::vector<NamedArray>& arrays, const FileCall& call) {
  std::vector<TensorEntry> tensors;
  std::vector<Array> dense;
  for (const auto& [name, x] : arrays) {
    if (name == safetensors_metadata_key)
      call.refuse("safetensors reserves the name __metadata__. Use another.");
    const Array host = on_host("save", x, call.site);
    const std::optional<std::string_view> type = safetensors_type_of(host.dtype());
    if (!type) {
      call.refuse<DTypeError>(fmt::format("{} is {}, for which safetensors has no type. Save a .npz file.",
                                          quoted_name(name), to_string(host.dtype())));
    }
    tensors.push_back({name, std::string(*type), host.shape()});
    dense.push_back(row_major(host, call));
  }
  // With the widest elements first, every tensor is aligned though the format allows no gaps.
  const std::vector<std::size_t> order =
      tensor_order_by(dense.size(), [&](std::size_t i) { return -size_of(dense[i].dtype()); });
  std::uint64_t end = 0;
  for (const std::size_t i : order) {
    tensors[i].begin = end;
    tensors[i].end = end += bytes_of(dense[i]).size();
  }
  Output output = Output::of(safetensors_header_bytes(tensors, call));
  for (const std::size_t i : order) output.add(dense[i]);
  return output;
}

}  // namespace opx::io
