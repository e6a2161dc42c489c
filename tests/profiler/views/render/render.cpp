// page_test.py runs this program to save the JSON report on stdin under the given file name.

#include <iostream>
#include <iterator>

#include "opx/profiler.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  opx::profiler::Report::from_json({std::istreambuf_iterator<char>(std::cin), {}}).save(argv[1]);
}
