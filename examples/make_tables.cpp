// Writes the two seeded tables of tour.sh into the current folder.
#include <opx/opx.hpp>

#include <random>
#include <vector>

int main() {
  constexpr int rows = 20000;
  constexpr int columns = 12;
  std::mt19937 engine(1);
  std::uniform_real_distribution<double> noise(-1, 1);
  std::vector<double> values(std::size_t{rows} * columns);
  for (double& value : values) value = noise(engine);

  // Three rows stand out, and row 4242 the most.
  values[100 * columns + 0] = 5;
  values[4242 * columns + 5] = 9;
  values[17000 * columns + 9] = -6;
  const opx::Array table = opx::wrap(values.data(), {rows, columns});
  opx::save("table.npy", table);

  // A constant column has no spread, so standardising it divides 0 by 0.
  table.slice(1, {.start = 4, .stop = 5}).assign(1);
  opx::save("constant-column.npy", table);
}
