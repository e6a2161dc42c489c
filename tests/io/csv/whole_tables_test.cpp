// Loading a table never drops a row, a name or a digit silently.

#include "io/file_fixture.hpp"

namespace io_tests::whole_tables {
namespace {

using testing::IsEmpty;

using WholeTables = OnEachDevice<FileTest>;
OPX_RUN_ON_EACH_DEVICE(WholeTables);

struct Loaded {
  std::vector<double> values;
  std::string warnings;
  opx::TableInfo info;
};

Loaded loaded(std::string_view text, opx::LoadOptions options = {}) {
  Loaded result;
  options.on_warning = [&](const std::string& warning) { result.warnings += warning; };
  options.on_table = [&](const opx::TableInfo& info) { result.info = info; };
  result.values = parsed(text, options).to_vector<double>();
  return result;
}

TEST_P(WholeTables, LongIntegersAreExactAsIntegers) {
  const std::vector<std::int64_t> times{1,         2,        3, 1700000000123456789, 1700000000123456790,
                                        INT64_MIN, INT64_MAX};
  const std::string text = written(opx::array<std::int64_t>(times), {.format = opx::FileFormat::csv});
  EXPECT_EQ(parsed(text, {.dtype = DType::i64}).to_vector<std::int64_t>(), times);
  EXPECT_THAT(parse_refusal(text),
              AllOf(HasSubstr("line 4, column 1 holds \"1700000000123456789\""), HasSubstr("option dtype")));
  EXPECT_THAT(loaded(text, {.dtype = DType::f64}).warnings, HasSubstr("3 whole number(s)"));

  EXPECT_THAT(parsed("18446744073709551615;1,8e19;+09007199254740993,00;1,2345678901234567890E+19\n",
                     {.dtype = DType::u64})
                  .to_vector<std::uint64_t>(),
              ElementsAre(UINT64_MAX, 18000000000000000000U, 9007199254740993U, 12345678901234567890U));
  const std::string labelled = "id,t\n,ns\n# a remark\nA,9007199254740993\n# 7,-9007199254740995\n,\n";
  EXPECT_THAT(parsed(labelled, {.columns = {"t"}, .dtype = DType::i64}).to_vector<std::int64_t>(),
              ElementsAre(9007199254740993, -9007199254740995));
  EXPECT_THAT(parse_refusal(labelled, {.columns = {"t"}}), HasSubstr("line 4, column 2"));
  EXPECT_THAT(loaded("1152921504606846976,1e23,9.007199254740993e15\n").values,
              ElementsAre(0x1p60, 1e23, 0x1p53));
}

TEST_P(WholeTables, AWholeNumberWithADecimalMarkIsNotRoundedEither) {
  for (const char* text :
       {"9007199254740993.0\n", "1.5\n2.5\n3.5\n-9007199254740993.00\n", "1;9007199254740993,0\n"}) {
    EXPECT_THAT(parse_refusal(text), HasSubstr("which f64 would round")) << text;
    EXPECT_THAT(loaded(text, {.dtype = DType::f64}).warnings, HasSubstr("1 whole number(s)")) << text;
  }
  // NumPy writes 1e23 in these ways: by repr, savetxt, '%.1f' and format_float_positional.
  EXPECT_THAT(
      loaded("1e+23\n9.999999999999999161e+22\n99999999999999991611392.0\n100000000000000000000000.\n")
          .values,
      ElementsAre(1e23, 1e23, 1e23, 1e23));
  EXPECT_THAT(loaded("9007199254740994.0,9007199254740994.25\n").values, ElementsAre(0x1p53 + 2, 0x1p53 + 2));
}

TEST_P(WholeTables, AnIntegerDTypeRefusesACellThatItCannotHold) {
  EXPECT_THAT(parse_refusal("1\nNA\n300\n-5\n", {.dtype = DType::u8}),
              HasSubstr("line 2, column 1 holds \"NA\", which u8 can't hold"));
  for (const auto& [cell, dtype] : {std::pair{"300", DType::u8},
                                    {"-5", DType::u8},
                                    {"", DType::i32},
                                    {"2.5", DType::i32},
                                    {"2", DType::boolean},
                                    {"inf", DType::i64},
                                    {"9223372036854775808", DType::i64},
                                    {"9007199254740992.5", DType::i64},
                                    {"-9007199254740993", DType::u64},
                                    {"1e300", DType::u64}}) {
    const std::string text = std::string("a,b\n1,0\n1,0\n1,0\n0,") + cell + "\n";
    EXPECT_THAT(parse_refusal(text, {.dtype = dtype}), HasSubstr("line 5, column 2")) << cell;
    EXPECT_THAT(parse_refusal(text, {.columns = {"b"}, .dtype = dtype}), HasSubstr("line 5, column 2"))
        << cell;
  }
  // The row numbers aren't values.
  EXPECT_THAT(loaded(",a\n0,1\n1,0\n2,1.0\n", {.dtype = DType::boolean}).values, ElementsAre(1, 0, 1));
  EXPECT_THAT(loaded("0.1\n", {.dtype = DType::f32}).values, ElementsAre(0.1F));
}

TEST_P(WholeTables, OnlyOneRowUnderTheHeaderIsTakenForUnits) {
  for (const char* text :
       {"temp,rh\nERR,ERR\nERR,ERR\n20.5,40\n", "temp,rh\nERR,ERR\n20.5,40\n",
        "temp,rh\nlow,dry\nlow,wet\n20.5,40\n", "temp,rh\nlow\nlow\n20.5,40\n", "temp\nlow\nlow\n20.5\n"}) {
    EXPECT_THAT(parse_refusal(text), HasSubstr("line 2, column 1")) << text;
    EXPECT_THAT(parse_refusal(text, {.columns = {"temp"}}), HasSubstr("line 2")) << text;
  }
  for (const opx::LoadOptions& options :
       std::vector<opx::LoadOptions>{{}, {.columns = {"temp", "rh"}}, {.header = true}}) {
    const Loaded table = loaded("temp,rh\n°C,%\n20.5,40\n", options);
    EXPECT_THAT(table.values, ElementsAre(20.5, 40));
    EXPECT_THAT(table.info.columns, ElementsAre("temp", "rh"));
    EXPECT_THAT(table.warnings, HasSubstr("line 2 is skipped"));
  }
  EXPECT_THAT(loaded("t,a\n,kg\n0,5\n1,6\n").values, ElementsAre(0, 5, 1, 6));
  EXPECT_THAT(loaded("a,b\nmm,\n1,2\n", {.columns = {"b"}}).values, ElementsAre(2));
  EXPECT_THAT(parse_refusal("id,mass\nA,heavy\nB,2\n", {.columns = {"mass"}}), HasSubstr("line 2, column 2"));
  EXPECT_EQ(parsed("code\nX\n23\n", {.dtype = DType::utf8}).size(), 2);
  EXPECT_EQ(parsed("id,mass\n,g\nA,1\n", {.columns = {"id"}, .dtype = DType::utf8}).size(), 1);
}

TEST_P(WholeTables, TellTheirNamesAndHowManyTitlesTheyHave) {
  for (const auto& [text, titles] : {std::pair{"a,b\n1,2\n", 0U},
                                     {"Device,XY\nUser,Ada\nLab,North\n\na,b\n1,2\n", 3U},
                                     {"Results,,\n,,\n,a,b\n,1,2\n# a remark\n", 2U},
                                     {",a,b\n0,1,2\n", 0U},
                                     {"# a,b\n1,2\n", 0U},
                                     {"# Run 7\n# a, b\n1,2\n", 1U},
                                     {"\"a\" \"b\"\n\"1\" 1 2\n", 0U}}) {
    for (const opx::LoadOptions& options : std::vector<opx::LoadOptions>{{}, {.columns = {"a", "b"}}}) {
      const Loaded table = loaded(text, options);
      EXPECT_THAT(table.values, ElementsAre(1, 2)) << text;
      EXPECT_THAT(table.info.columns, ElementsAre("a", "b")) << text;
      EXPECT_EQ(table.info.skipped_lines, titles) << text;
      EXPECT_THAT(table.warnings, IsEmpty());
    }
  }
  for (const char* text : {"Results,\n1,2\n", "# Results\n1,2\n", "# 3,4\n1,2\n", "# a remark\n1\n"})
    EXPECT_THAT(loaded(text).info.columns, IsEmpty()) << text;
  EXPECT_THAT(loaded("# id,mass\n1,234.5\n").values, ElementsAre(1, 234.5));
  EXPECT_THAT(parse_refusal("# Sales, in dollars\n1,234.5\n"), HasSubstr("thousands separator"));
  EXPECT_THAT(loaded("error\n1\n").info.columns, ElementsAre("error"));
}

TEST_P(WholeTables, AHeaderOfNumbersIsNotTakenForData) {
  for (const char* text :
       {"2021,2022,2023\n0.5,0.25,0.125\n", "2023;2021\n0,5;7\n", "2021\n0.5\n0.7\n",
        "Shares\n2021,2022\n0.5,0.25\n", ",2021,2022\n7,0.5,0.25\n",
        "400,450,500\n0.1,0.2,0.3\n0.4,0.5,0.6\n", "400,450,500\n55.5,60.5,70.5\n35.5,80.5,90.5\n",
        "400,450,500\n9000.5,9100.5,9200.5\n9050.5,9150.5,9250.5\n", "\"0.5\",\"1.5\"\n1,2\n"}) {
    EXPECT_THAT(parse_refusal(text), AllOf(HasSubstr("such as years"), HasSubstr("option header"))) << text;
  }
  EXPECT_THAT(loaded("2021,2022\n0.5,0.25\n", {.header = true}).values, ElementsAre(0.5, 0.25));
  EXPECT_THAT(loaded("2021,2022\n0.5,0.25\n", {.header = false}).values, ElementsAre(2021, 2022, 0.5, 0.25));
  EXPECT_THAT(loaded("2021,2022\n7,8\n").warnings, HasSubstr("such as years"));
  for (const char* text : {"0,0,0\n0.1,0.2,0.3\n0.4,0.5,0.6\n", "2021,5\n2022,6.5\n", "2021\n2021.5\n",
                           "1,2,3\nNA,5,6\n7,NA,9\n", "2021.0,2022.0\n0.5,0.25\n"})
    EXPECT_THAT(loaded(text).warnings, IsEmpty()) << text;
}

TEST_P(WholeTables, AFirstRowInLineWithItsColumnsIsData) {
  EXPECT_THAT(loaded("0,10,20\n0.1,10.2,20.1\n0.2,10.5,20.3\n").values,
              ElementsAre(0, 10, 20, 0.1, 10.2, 20.1, 0.2, 10.5, 20.3));
  for (const char* text : {"1,2,3\n0.1,0.2,0.3\n0.4,0.5,0.6\n", "1,2,3\n4.5,5.5,6.5\n7.5,8.5,9.5\n",
                           "400,450,500\n401.5,452.5,NA\n401.5,452.5,499.5\n"})
    EXPECT_EQ(loaded(text).values.size(), 9) << text;
}

TEST_P(WholeTables, ANumberIsNotCutAtItsThousandsSeparator) {
  for (const char* text :
       {"12,000\n", "12,500\n13,250\n14,750\n15,000\n", "7,-12,000.50\n8,13,400.25\n",
        "1,000,000\n2,500,000\n", "12 000\n13 500\n", "1,5\n2,05\n", "12,500.50\n13,250.25\n",
        "12,500\n13,250.25\n", "7,12,500.50\n8,13,250.25\n", "1,234,567\r\n2,345,678\r\n", "12 500\n13 250\n",
        "# in dollars\n12,500\n", "12,500\r\n13,250\r\n"}) {
    EXPECT_THAT(parse_refusal(text), AllOf(HasSubstr("thousands separator"), HasSubstr("option delimiter")))
        << text;
  }
  EXPECT_THAT(loaded("12,000\n", {.delimiter = ','}).values, ElementsAre(12, 0));
  EXPECT_THAT(loaded("a,b\n12,000\n").values, ElementsAre(12, 0));
  EXPECT_THAT(loaded("2021,01,05\n").values, ElementsAre(2021, 1, 5));
  EXPECT_THAT(loaded("12,500\n13,250\n").warnings, HasSubstr("\"12,500\" on line 1"));
}

TEST_P(WholeTables, SavedIntegersLoadThoughTheyLookLikeGroupsOfDigits) {
  for (const std::vector<double>& values : std::vector<std::vector<double>>{{1, 234, 567, 2, 345, 678},
                                                                            {-1, 234, 567, 20, 345, 678},
                                                                            {12, 500, 13, 250},
                                                                            {12, 500.5, 13, 250.25}}) {
    const opx::Array x = opx::array<double>(values, {2, std::ssize(values) / 2});
    for (const opx::Array& saved : {x, x.astype(DType::i32)}) {
      EXPECT_EQ(loaded(written(saved, {.format = opx::FileFormat::csv})).values, saved.to_vector<double>());
    }
  }
  // Release 0.1 wrote these.
  EXPECT_THAT(loaded("1,234,567\n2,345,678\n").values, ElementsAre(1, 234, 567, 2, 345, 678));
  EXPECT_THAT(loaded("120,200,150\n130,210,160\n").values, ElementsAre(120, 200, 150, 130, 210, 160));
  EXPECT_THAT(loaded("1,200,300,400,500,600\n").values, ElementsAre(1, 200, 300, 400, 500, 600));
  EXPECT_THAT(loaded("1,200,30\n2,300,40\n").values, ElementsAre(1, 200, 30, 2, 300, 40));
}

TEST_P(WholeTables, EmptyRowsAreRefusedUnderTheHeaderAndCountedAtTheEdges) {
  for (const opx::LoadOptions& options : std::vector<opx::LoadOptions>{{}, {.header = true}}) {
    EXPECT_THAT(parse_refusal("a,b\n,\n1,2\n3,4\n,\n", options), HasSubstr("line 2 has only empty cells"));
    EXPECT_THAT(parse_refusal("a,b\nm,s\n,\n1,2\n", options), HasSubstr("line 3 has only empty cells"));
    EXPECT_THAT(parse_refusal("a\n\"\"\n1\n", options), HasSubstr("line 2 has only empty cells"));
    EXPECT_THAT(parse_refusal("a\n\n1\n", options), HasSubstr("blank line above line 3"));
    const Loaded table = loaded("a,b\n1,2\n3,4\n,\n,\n", options);
    EXPECT_THAT(table.values, ElementsAre(1, 2, 3, 4));
    EXPECT_THAT(table.warnings, HasSubstr("2 empty row(s) below"));
  }
  EXPECT_THAT(loaded(",\n1,2\n").warnings, HasSubstr("1 empty row(s) above"));
}

TEST_P(WholeTables, AColumnIsPickedInAnyLetterCaseIfOnlyOneFits) {
  EXPECT_THAT(loaded("id,mass\nA,1\nMass,2\n", {.columns = {"Mass"}}).values, ElementsAre(1, 2));
  EXPECT_THAT(loaded("mass,Mass\n1,2\n", {.columns = {"Mass"}}).values, ElementsAre(2));
  EXPECT_THAT(loaded("Mass,kg\nid,mass\n1,2\n", {.columns = {"mass"}}).values, ElementsAre(2));
  EXPECT_THAT(parse_refusal("mass,Mass\n1,2\n", {.columns = {"MASS"}}), HasSubstr("\"mass\", \"Mass\""));
}

TEST_P(WholeTables, AHeaderThatIsGivenOrSoughtDropsNoColumnOrRow) {
  EXPECT_THAT(parse_refusal("a,,c\n1,2,3\n", {.header = true}), HasSubstr("column 2 has no name"));
  EXPECT_THAT(parse_refusal(",a\n7,1\n3,2\n", {.header = true}), HasSubstr("column 1 has no name"));
  EXPECT_THAT(parse_refusal("id,n\nA,1\nB,2\nC,3\n", {.columns = {"B"}, .dtype = DType::utf8}),
              HasSubstr("no column is named \"B\""));
}

TEST(WideTable, LoadsWithMoreThanAMillionColumns) {
  constexpr std::int64_t columns = (1 << 20) + 1;
  std::string text = "7";
  for (std::int64_t column = 1; column < columns; ++column) text += ",7";
  EXPECT_EQ(parsed(text, {.header = false, .delimiter = ','}).shape(), (opx::Dims{1, columns}));
}

}  // namespace
}  // namespace io_tests::whole_tables
