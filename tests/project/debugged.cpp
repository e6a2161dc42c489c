// debugger.py stops this program in `inspect`, and prints the variables of `main`.
#include <opx/opx.hpp>

[[gnu::noinline]] void inspect() { asm(""); }

int main() {
  const opx::Array matrix = opx::array<float>({1, 2, 3, 4, 5, 6.5}, {2, 3});
  const opx::Array view = matrix.transpose().flip({0});
  const opx::Array deep = opx::arange(2, {.dtype = opx::DType::i64}).reshape({1, 1, 1, 1, 1, 1, 2});
  const opx::Array large = opx::arange(1'000'000, {.dtype = opx::DType::i64});
  const opx::Array lone = opx::sum(matrix);
  const opx::Array none;
  const opx::Array empty = opx::zeros({0, 2});
  const opx::Array text = opx::array<std::string>({"a\nb", ""});
  const opx::Array packed = opx::compress(matrix, "GZIP");
  std::vector<opx::Array> each_dtype(static_cast<std::size_t>(opx::DType::utf8));
  for (std::size_t dtype = 0; dtype < each_dtype.size(); ++dtype)
    each_dtype[dtype] = opx::array<int>({0, 3}).astype(static_cast<opx::DType>(dtype));

  const opx::Workspace workspace;
  const opx::Array stale = [&] {
    const opx::WorkspaceScope earlier(workspace);
    return matrix + 1;
  }();
  const opx::WorkspaceScope scope(workspace);
  const opx::Array scratch = matrix[0] * 2;

  [[maybe_unused]] const opx::Dims shape{4, 5};
  [[maybe_unused]] const opx::Device device = opx::Device::cuda(1);
  [[maybe_unused]] const opx::Site site{"app.cpp", 7, "main"};
  [[maybe_unused]] const opx::Float16 half(1.5);
  [[maybe_unused]] const opx::BFloat16 brain(-2.5);
  inspect();
}
