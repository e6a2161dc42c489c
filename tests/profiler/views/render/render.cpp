// For the tests of the page: saves the JSON report on stdin under the name given.

#include <iostream>
#include <iterator>

#include "opx/profiler.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  opx::profiler::Report::from_json({std::istreambuf_iterator<char>(std::cin), {}}).save(argv[1]);
}
