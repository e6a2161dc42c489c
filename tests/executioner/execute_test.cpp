#include <cmath>
#include <map>

#include "executioner/common.hpp"

namespace opx_test {
namespace {

Array run(const std::string& op, const std::vector<Array>& operands, const opx::Attributes& attributes = {}) {
  const std::vector<Array> results = opx::execute(op, operands, attributes);
  EXPECT_EQ(results.size(), 1U) << op;
  return results.at(0);
}

class Execute : public FreshDevice {
 protected:
  void SetUp() override {
    FreshDevice::SetUp();
    x = opx::array<double>({1, 2, 3, 4, 6, 8}, {2, 3});
    lower = opx::array<double>({2, nan, 1, 4}, {2, 2});
  }

  Array x;
  Array lower;
};

OPX_RUN_ON_EACH_DEVICE(Execute);

TEST_P(Execute, ReachesEachOpByItsName) {
  const Array v = opx::array<double>({3, -4, 1});
  const Array w = opx::array<double>({2, 2, 2});
  const Array four = opx::array<double>({4});
  struct Case {
    std::string op;
    std::vector<Array> operands;
    Values expected;
  };
  const std::vector<Case> cases{{"abs", {v}, {3, 4, 1}},
                                {"negative", {v}, {-3, 4, -1}},
                                {"sqrt", {four}, {2}},
                                {"exp", {four}, {std::exp(4.0)}},
                                {"log", {four}, {std::log(4.0)}},
                                {"tanh", {four}, {std::tanh(4.0)}},
                                {"sigmoid", {four}, {1 / (1 + std::exp(-4.0))}},
                                {"add", {v, w}, {5, -2, 3}},
                                {"subtract", {v, w}, {1, -6, -1}},
                                {"multiply", {v, w}, {6, -8, 2}},
                                {"divide", {v, w}, {1.5, -2, 0.5}},
                                {"maximum", {v, w}, {3, 2, 2}},
                                {"minimum", {v, w}, {2, -4, 1}},
                                {"sum", {x}, {24}},
                                {"prod", {v}, {-12}},
                                {"mean", {x}, {4}},
                                {"max", {v}, {3}},
                                {"min", {v}, {-4}},
                                {"norm1", {v}, {8}},
                                {"norm2", {v}, {std::sqrt(26.0)}},
                                {"norm_max", {v}, {4}},
                                {"var", {v}, {13}},
                                {"stddev", {v}, {std::sqrt(13.0)}},
                                {"argmax", {v}, {0}},
                                {"argmin", {v}, {1}},
                                {"linalg.iamax", {x}, {5}},
                                {"linalg.syrk", {x}, {14, 40, 40, 116}},
                                {"linalg.potrf", {four.reshape({1, 1})}, {2}},
                                {"linalg.trsm", {lower, opx::array<double>({2, 9})}, {1, 2}},
                                {"linalg.gemm", {x, v.reshape({3, 1})}, {-2, -4}}};
  for (const Case& entry : cases) {
    EXPECT_THAT(values_of(run(entry.op, entry.operands)), same_values(entry.expected)) << entry.op;
  }
}

TEST_P(Execute, TakesAxesAsAListOrOneNumber) {
  EXPECT_THAT(values_of(run("sum", {x}, {{"axes", {0}}})), ElementsAre(5, 8, 11));
  EXPECT_THAT(values_of(run("sum", {x}, {{"axes", {0, 1}}})), ElementsAre(24));
  EXPECT_THAT(values_of(run("sum", {x}, {{"axes", Dims{-1}}})), ElementsAre(6, 18));
  EXPECT_THAT(values_of(run("sum", {x}, {{"axes", 1}})), ElementsAre(6, 18));
  EXPECT_EQ(run("sum", {x}, {{"axes", std::vector<std::int64_t>{}}}).shape(), (Dims{2, 3}));
}

TEST_P(Execute, TakesFlagsAndNumbers) {
  EXPECT_EQ(run("argmax", {x}, {{"axes", {1}}, {"keep_dims", true}}).shape(), (Dims{2, 1}));
  EXPECT_THAT(values_of(run("var", {x}, {{"axes", {0}}, {"ddof", 0}})), same_values({2.25, 4, 6.25}));
  EXPECT_THAT(values_of(run("subtract", {x}, {{"y", 1}})), ElementsAre(0, 1, 2, 3, 5, 7));
  EXPECT_THAT(values_of(run("subtract", {x}, {{"x", 1.0}})), ElementsAre(0, -1, -2, -3, -5, -7));
}

TEST_P(Execute, TakesADtypeOrItsName) {
  const Array small = opx::array<float>({1, 2});
  EXPECT_EQ(run("sum", {small}, {{"dtype", DType::f64}}).dtype(), DType::f64);
  EXPECT_EQ(run("mean", {small}, {{"dtype", "f64"}}).dtype(), DType::f64);
  EXPECT_EQ(run("var", {small}, {{"dtype", std::string("f64")}}).dtype(), DType::f64);
}

TEST_P(Execute, TakesACondition) {
  const opx::Condition middle = opx::cond::greater(2) && !opx::cond::equal(8);
  EXPECT_THAT(values_of(run("count", {x}, {{"condition", middle}, {"axes", {1}}})), ElementsAre(1, 2));
  EXPECT_THAT(values_of(run("match", {x}, {{"condition", middle}})), ElementsAre(0, 0, 1, 1, 1, 0));
}

TEST_P(Execute, WritesToOutAndReturnsIt) {
  EXPECT_EQ(run("add", {x, x}, {{"out", x}}).data<double>(), x.data<double>());
  EXPECT_THAT(values_of(x), ElementsAre(2, 4, 6, 8, 12, 16));
}

TEST_P(Execute, TakesEveryOptionOfLinalg) {
  const Array a = opx::array<double>({1, 2, 3, 4}, {2, 2});
  const Array out = opx::ones({2, 2}, {.dtype = DType::f64});
  run("linalg.syrk", {a}, {{"uplo", "upper"}, {"trans", true}, {"alpha", 0.5}, {"beta", 2}, {"out", out}});
  EXPECT_THAT(values_of(out), ElementsAre(7, 9, 1, 12));
  run("linalg.gemm", {a, a}, {{"alpha", 2}, {"beta", -1}, {"out", out}});
  EXPECT_THAT(values_of(out), ElementsAre(7, 11, 29, 32));
  run("linalg.potrf", {opx::array<double>({4, 2, nan, 10}, {2, 2})},
      {{"uplo", opx::Uplo::upper}, {"out", out}});
  EXPECT_THAT(values_of(out), ElementsAre(2, 1, 0, 3));
  // z * [[1, 0], [1, 1]] = 2 * a.
  run("linalg.trsm", {lower.transpose(), a},
      {{"side", opx::Side::right},
       {"uplo", "upper"},
       {"trans", true},
       {"unit_diagonal", true},
       {"alpha", 2},
       {"out", out}});
  EXPECT_THAT(values_of(out), ElementsAre(-2, 4, -2, 8));
}

TEST_P(Execute, RefusesWhatDoesNotExist) {
  EXPECT_REFUSED(opx::ConfigError, opx::execute("summ", {x}), "summ");
  EXPECT_REFUSED(opx::ConfigError, opx::execute("", {x}));
  EXPECT_REFUSED(opx::ConfigError, opx::execute("sum", {x}, {{"axis", 0}}), "axis", "axes", "keep_dims");
  EXPECT_REFUSED(opx::ConfigError, opx::execute("exp", {x}, {{"axes", {0}}}), "exp", "axes");
  EXPECT_REFUSED(opx::ConfigError, opx::execute("sum", {x}, {{"ddof", 0}}), "ddof");
  EXPECT_REFUSED(opx::ConfigError, opx::execute("linalg.potrf", {lower}, {{"trans", true}}), "trans");
}

TEST_P(Execute, RefusesAnOptionOfTheWrongKind) {
  EXPECT_REFUSED(opx::ConfigError, opx::execute("sum", {x}, {{"axes", "rows"}}), "axes");
  EXPECT_REFUSED(opx::ConfigError, opx::execute("sum", {x}, {{"axes", 0.5}}), "axes");
  EXPECT_REFUSED(opx::ConfigError, opx::execute("sum", {x}, {{"keep_dims", x}}), "keep_dims");
  EXPECT_REFUSED(opx::ConfigError, opx::execute("sum", {x}, {{"dtype", "f65"}}), "f65");
  EXPECT_REFUSED(opx::ConfigError, opx::execute("var", {x}, {{"ddof", 0.5}}), "ddof");
  EXPECT_REFUSED(opx::ConfigError, opx::execute("exp", {x}, {{"out", 3}}), "out");
  EXPECT_REFUSED(opx::ConfigError, opx::execute("count", {x}), "condition");
  EXPECT_REFUSED(opx::ConfigError, opx::execute("linalg.syrk", {x}, {{"uplo", "top"}}), "lower", "upper");
}

TEST_P(Execute, RefusesTheWrongNumberOfOperands) {
  for (const opx::OpInfo& op : opx::ops()) {
    if (op.operands.empty()) continue;
    SCOPED_TRACE(op.name);
    EXPECT_REFUSED(opx::Error, opx::execute(op.name, {}), op.name);
    if (op.name == "concatenate" || op.name == "stack") continue;  // They take any number.
    EXPECT_REFUSED(opx::Error, opx::execute(op.name, std::vector<Array>(op.operands.size() + 1, x)), op.name);
  }
  EXPECT_REFUSED(opx::Error, opx::execute("add", {x}), "add");
  EXPECT_REFUSED(opx::Error, opx::execute("add", {x, x}, {{"y", 1}}), "add");
}

TEST_P(Execute, ListsEachOpOnceWithItsClass) {
  std::map<std::string, std::string> classes;
  for (const opx::OpInfo& op : opx::ops()) {
    EXPECT_TRUE(classes.emplace(op.name, op.op_class).second) << op.name;
    EXPECT_FALSE(op.summary.empty() || op.dtypes.empty()) << op.name;
  }
  const std::map<std::string, std::string> expected{{"exp", "transform"},       {"add", "pairwise"},
                                                    {"sum", "reduce"},          {"var", "statistics"},
                                                    {"argmax", "index_reduce"}, {"count", "match_condition"},
                                                    {"linalg.gemm", "linalg"},  {"astype", "copy"}};
  for (const auto& [name, op_class] : expected) EXPECT_EQ(classes[name], op_class) << name;
}

TEST_P(Execute, TakesTheValuesThatTheOptionsTake) {
  EXPECT_THAT(values_of(run("sum", {x}, {{"axes", opx::Axes{0}}})), ElementsAre(5, 8, 11));
  EXPECT_THAT(values_of(run("sum", {x}, {{"axes", opx::Axes()}})), ElementsAre(24));
  EXPECT_THAT(values_of(run("sum", {x}, {{"axes", {}}, {"keep_dims", {}}})), ElementsAre(24));
  EXPECT_THAT(values_of(run("add", {x}, {{"y", true}})), ElementsAre(2, 3, 4, 5, 7, 9));
  EXPECT_EQ(run("copy", {x}, {{"order", opx::Order::f}}).strides(), (Dims{1, 2}));
  EXPECT_EQ(run("astype", {x}, {{"dtype", std::string_view("i8")}}).dtype(), DType::i8);
}

}  // namespace
}  // namespace opx_test
