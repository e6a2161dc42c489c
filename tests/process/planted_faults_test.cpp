// The program of these tests is optimised and has line tables, so that the helpers may be inlined.

#include "process/child.hpp"

namespace opx_test {
namespace {

struct PlantedFault {
  const char* example;
  /// The source file and a piece of the line that calls the shared helper with the fault.
  const char* file;
  const char* call;
  /// The op that meets the fault first.
  const char* op;
};

void PrintTo(const PlantedFault& fault, std::ostream* stream) { *stream << fault.example; }

class PlantedFaults : public WithProgram, public testing::WithParamInterface<PlantedFault> {
 protected:
  [[nodiscard]] Outcome run_with(const char* fault, const Strings& variables) const {
    return run(variables, {GetParam().example, fault}, "opx_test_planted_faults");
  }

  /// Returns text such as "encoder.hpp:38".
  static std::string faulty_call() {
    const std::filesystem::path file = std::filesystem::path(OPX_SOURCE_DIR) / GetParam().file;
    std::ifstream source(file);
    int number = 1;
    for (std::string line; std::getline(source, line) && line.find(GetParam().call) == std::string::npos;)
      ++number;
    return file.filename().string() + ':' + std::to_string(number);
  }
};

INSTANTIATE_TEST_SUITE_P(
    Example, PlantedFaults,
    testing::Values(PlantedFault{"encoder", "examples/encoder.hpp", "attention.output.dense", "linear"},
                    PlantedFault{"decoder", "examples/decoder.hpp", "mlp.c_proj", "linear"},
                    PlantedFault{"tracking", "tests/process/programs/planted_faults.cpp", "(motion, faulty",
                                 "subtract"}),
    [](const auto& each) { return each.param.example; });

TEST_P(PlantedFaults, APanicNamesTheCaller) {
  const Outcome outcome = run_with("nan", {"OPX_MODE=operations,nan_panic"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err,
              mentions({GetParam().op + std::string(" panicked"), "caller  " + faulty_call() + " in "}));
  EXPECT_LE(lines_of(outcome.err).size(), 50U);
}

TEST_P(PlantedFaults, ABlowUpNamesTheCaller) {
  ASSERT_EQ(run_with("growth", {"OPX_MODE=ranges", report_to()}).status, 0);
  const Strings lines = lines_of(opx::profiler::Report::from_json(read("r.json")).text(200));
  const auto finding = std::ranges::find_if(lines, [](const std::string& line) {
    return line.find(GetParam().op + std::string(" grows")) != std::string::npos;
  });
  ASSERT_NE(finding, lines.end()) << testing::PrintToString(lines);
  EXPECT_THAT(finding[1], HasSubstr("caller  " + faulty_call() + " in "));
}

// Whether the layout loses time depends on the machine, so this test reads the flags that a finding goes by.
TEST_P(PlantedFaults, ASlowLayoutIsFlaggedOnlyForItsCaller) {
  ASSERT_EQ(run_with("layout", {"OPX_MODE=operations", report_to()}).status, 0);
  const Json flagged = rows_like(read_report().at("callers"), {{"op", GetParam().op}, {"flagged", true}});
  ASSERT_FALSE(flagged.empty());
  for (const Json& row : flagged) EXPECT_THAT(row.at("frames").dump(), HasSubstr('(' + faulty_call() + ')'));
}

}  // namespace
}  // namespace opx_test
