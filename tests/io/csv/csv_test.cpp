#include <cfenv>
#include <utility>
#include <vector>

#include "io/file_fixture.hpp"

namespace io_tests {
namespace {

class LoadCsv : public FileTest {
 protected:
  void expect_table(const std::string& text, const opx::Dims& shape, const std::vector<double>& values) {
    SCOPED_TRACE(text.substr(0, 200));
    opx::Array x;
    ASSERT_NO_THROW(x = opx::load(file("x.csv", text)));
    EXPECT_EQ(x.dtype(), opx::DType::f64);
    EXPECT_EQ(x.shape(), shape);
    EXPECT_THAT(x.to_vector<double>(), opx_test::same_values(values));
  }

  void expect_refusals(const std::vector<std::pair<std::string, std::string>>& texts_and_words) {
    for (const auto& [text, words] : texts_and_words) {
      SCOPED_TRACE(text);
      EXPECT_THAT(load_refusal(file("x.csv", text)), HasSubstr(words));
    }
  }
};

TEST_F(LoadCsv, ReadsOneTableHoweverItWasSaved) {
  for (const char* text : {
           "1.5,-2,3\n4,5.25,6000\n",
           "1.5,-2,3\n4,5.25,6000",
           "\uFEFF1.5,-2,3\r\n4,5.25,6000\r\n",
           "1.5,-2,3\r4,5.25,6000\r",
           "\n1.5,-2,3\r\r\n  \n4,5.25,6000\n\n",
           "\"1.5\",\"-2\",\" 3 \"\n\"4\",\"5.25\",\"6000\"\n",
           " 1.5 , -2 ,\t3\t\n4\u00A0, 5.25, 6000\n",
           "+1.5,\u22122,3.\n004,.525e1,6E+3\n",
           "1.5\t-2\t3\n4\t5.25\t6000\n",
           "1.5|-2|3\n4|5.25|6000\n",
           "# from savetxt\n  1.5  -2     3\n  4     5.25  6000 \n",
           "1.5;-2;3\n4;5.25;6000\n",
           "1,5;-2;3\n4;5,25;6000\n",
           "1,5\t-2\t3\n4\t5,25\t6000\n",
           "\"1,5\",-2,3\n4,\"5,25\",6000\n",
           "1.5,-2,3,\n4,5.25,6000,\n",
           "1.5,-2,3\n# a remark, \"open\n4,5.25,6000,,\n",
           ",,,,\n,a,b,c,\n,1.5,-2,3,\n,4,5.25,6000,\n,,,,\n",
           "a,b,c\n1.5,-2,3\n4,5.25,6000\n",
           "Na,2theta,\xB5m\n1.5,-2,3\n4,5.25,6000\n",
           "\"a;b\",\"two\nlines\",\"say \"\"c\"\"\"\n1.5,-2,3\n4,5.25,6000\n",
           "Trial of 5\" pipes; run 2\nYear,2024\n2024-01-05\n\na,b,c\nmm,,\n1.5,-2,3\n4,5.25,6000\n",
           "sep=;\nResults, 2024\na;b;c\n1,5;-2;3\n4;5,25;6000\n",
           "Results\n1.5,-2,3\n4,5.25,6000\n",
           ",a,b,c\n0,1.5,-2,3\n1,4,5.25,6000\n",
           "\"\";\"a\";\"b\";\"c\"\n\"1\";1,5;-2;3\n\"2\";4;5,25;6000\n",
           "\"a\" \"b\" \"c\"\n\"1\" 1.5 -2 3\n\"2\" 4 5.25 6000\n",
           "2,2,setosa,virginica\n1.5,-2,3\n4,5.25,6000\n",
       }) {
    expect_table(text, {2, 3}, {1.5, -2, 3, 4, 5.25, 6000});
  }
}

TEST_F(LoadCsv, GivesAMatrixEvenOfOneRowOrColumn) {
  expect_table("7", {1, 1}, {7});
  expect_table("1,2,3\n", {1, 3}, {1, 2, 3});
  expect_table("Run 1\nbody mass\n1.5\nNA\n2\n", {3, 1}, {1.5, nan, 2});
}

TEST_F(LoadCsv, ReadsMissingValuesAsNanWithoutAPanic) {
  const opx::ModeScope panic(opx::Mode::any_panic);
  expect_table(",2,\nNA,\"\",6\n#N/A,null,NaN\n-inf,Infinity,n/a\n", {4, 3},
               {nan, 2, nan, nan, nan, 6, nan, nan, nan, -inf, inf, nan});
  expect_table(",1\n,2\n", {2, 2}, {nan, 1, nan, 2});
  expect_table("NA,NA\n1,2\n", {2, 2}, {nan, nan, 1, 2});
  expect_table("1\t\n\t2\n", {2, 2}, {1, nan, nan, 2});
  expect_table("a,b,c\n,1,\n,2,\n", {2, 3}, {nan, 1, nan, nan, 2, nan});
}

TEST_F(LoadCsv, RoundsToNearestWhateverTheProgramHasSet) {
  const fs::path table = file("x.csv", "0.1,0.3,5e-324,1e-999,1.7976931348623157e308,9.007199254740993e15\n");
  for (const int rounding : {FE_UPWARD, FE_DOWNWARD}) {
    const std::locale program_locale = std::locale::global(german_numbers());
    std::fesetround(rounding);
    const opx::Array x = opx::load(table);
    std::fesetround(FE_TONEAREST);
    std::locale::global(program_locale);
    EXPECT_THAT(x.to_vector<double>(), ElementsAre(0.1, 0.3, 5e-324, 0, 1.7976931348623157e308, 0x1p53));
  }
}

TEST_F(LoadCsv, FindsTheDelimiterUnderAVeryWideHeader) {
  constexpr int columns = 30000;
  std::string names = "gene";
  std::string ones = "1";
  for (int i = 1; i < columns; ++i) {
    names += "\tgene";
    ones += "\t1";
  }
  expect_table(names + "\n" + ones + "\n", {1, columns}, std::vector<double>(columns, 1));
}

TEST_F(LoadCsv, NamesTheLineColumnAndValueOfABadCell) {
  expect_refusals({
      {"a,b\n1,2\n\n3,oops\n", "line 4, column 2 holds \"oops\", which is not a number"},
      {"\"a\r\nb\",c\r\n1,2\r\n3,4 kg\r\n", "line 4, column 2 holds \"4 kg\", which is not a plain number"},
      {"Title\nname,mass\nAda,1\nBob,2\n", "line 3, column 1 holds \"Ada\""},
      {"a;b\n1,5;x\n2,5;y\n", "line 2, column 2 holds \"x\""},
      {"1,2\n3,\"1,234.5\"\n", "thousands separator"},
      {"1,2\n3,1e999\n", "line 2, column 2 holds \"1e999\", which is too large"},
      {"1,2\n3,--4\n", "\"--4\""},
      {"1,2\n3,0x10\n", "\"0x10\""},
      {"1,2\n3,1e\n", "\"1e\""},
      {"1,2\n####,4\n", "line 2, column 1"},
      {"1,2\na,b\n3,4\n", "line 2, column 1"},
  });
}

TEST_F(LoadCsv, NeverTakesAFaultyFirstRowForAHeader) {
  expect_refusals({
      {"1,oops\n3,4\n", "line 1, column 2 holds \"oops\""},
      {"oops,2\n3,4\n", "line 1, column 1 holds \"oops\""},
      {"NA,oops\n3,4\n", "line 1, column 2"},
      {"1,2,oops\n3,4,5,6\n", "line 1, column 3"},
      {"a,b\noops,2\n3,4\n", "line 2, column 1"},
      {"1,oops\na,b\n3,4\n", "line 1, column 2"},
      {"5%,$6\n3,4\n", "line 1, column 1"},
      {"#DIV/0!,?\n3,4\n", "line 1, column 1"},
      {"mass\n1O\n3\n", "line 2, column 1"},
      {"3,1,setosa\n1,0\n2,0\n", "line 1, column 3"},
  });
}

TEST_F(LoadCsv, RefusesRaggedRows) {
  expect_refusals({
      {"1,2,3\n4,5\n", "line 2 ends after column 2, but line 1 has 3"},
      {"1,2\n3,4\n5,6,7\n", "line 3, column 3 holds \"7\", but line 1 has 2"},
      {"1,2,\n3,4\n5,6,7\n", "line 3, column 3 holds \"7\", but line 2 has 2"},
      {"a,b,c\n1,2\n3,4\n", "line 1 names 3 columns, but line 2 has 2"},
  });
}

TEST_F(LoadCsv, RefusesToGuess) {
  expect_refusals({
      {"1.234;5\n2.500;6\n", "line 1, column 1 holds \"1.234\", and no number that is read shows"},
      {"5\t1,234\n", "line 1, column 2 holds \"1,234\", and no number that is read shows"},
      {"1,5;2\n3;1.234\n", "line 2, column 2 holds \"1.234\", but line 1, column 1 holds \"1,5\""},
      {"mass\n1,5\n2,25\n", "\"1,5\" on line 2 may be one number or two"},
      {"mass\n1 234.5\n2 500\n", "\"1 234.5\" on line 2 may be one number or two"},
      {"a,b\n1,5,2,5\n", "line 1 names 2 columns, but line 2 has 4"},
      {"1,2\n,\n3,4\n", "line 2 has only empty cells"},
      {"1\n\"\"\n3\n", "line 2 has only empty cells"},
      {",0,1\n0,5,6\n", "may be column numbers"},
      {",0\n0,5\n1,6\n", "may be column numbers"},
      {"\"2020\",\"2021\"\n5,6\n", "may be column numbers"},
      {"a\n1\n2\n3\n\n4\n", "blank line above line 6"},
      {"a\tb\n1\t1.5\t\n2\t2.5\t\n", "row.names = FALSE"},
      {"0,1,2\n4,5,6\n", "may be column numbers"},
      {"0\n4.5\n", "may be column numbers"},
      {",a\n7,1\n3,2\n", "column 1 has no name"},
      {"a b\n1 5 6\n2 7 8\n", "row.names = FALSE"},
      {"\"a\"\n\"7\",5.5\n\"3\",6.5\n", "row.names = FALSE"},
  });
}

TEST_F(LoadCsv, SettlesADoubtfulMarkByTheDelimiterOrAnotherCell) {
  expect_table("1,234;2,500\n", {1, 2}, {1.234, 2.5});
  expect_table("1.234;0.500\n", {1, 2}, {1.234, 0.5});
  expect_table("1,234\t2,5\n", {1, 2}, {1.234, 2.5});
  expect_table("1,234\n2,500\n", {2, 2}, {1, 234, 2, 500});
}

TEST_F(LoadCsv, RefusesAQuoteThatWouldSwallowRows) {
  expect_refusals({
      {"1,2\n3,\"4\n5,6\n", "line 2 opens a quote"},
      {"\"a,b\n1,2\n", "line 1 opens a quote"},
      {"\"a,b\n1,2\n3,\"4\"\n5,6\n", "line 1 opens a quote"},
  });
}

TEST_F(LoadCsv, RefusesAFileWithNoNumbers) {
  expect_refusals(
      {{"a,b\n", "no row of numbers"}, {"\n\n", "no row of numbers"}, {",,\n", "no row of numbers"}});
}

TEST_F(LoadCsv, PicksColumnsByNameHoweverTheTableWasSaved) {
  for (const char* text : {
           "id,mass,note,x\nA,1.5,hi,2\nB,,\"a, b\",4\n",
           "\uFEFFmass;;\r\nBy mass, x;;\r\n;;\r\nmass;note;x\r\n1,5;hi;2\r\n\r\nNA;a, b;4\r\n;;\r\n",
           ",id,mass,x\n7,A,1.5,2\n3,B,,4\n",
           "\"id\" \"mass\" \"x\"\n\"1\" \"A a\" 1.5 2\n\"2\" \"B\" NA 4\n",
           "x\tmass\t\n2\t1.5\t\n4\t\t\n",
       }) {
    SCOPED_TRACE(text);
    EXPECT_THAT(parsed(text, {.columns = {"x", "mass"}}).to_vector<double>(),
                opx_test::same_values({2.0, 1.5, 4.0, nan}));
  }
  EXPECT_THAT(parsed("a,b\nx y,1\n\"é,\",2\n", {.columns = {"a"}, .dtype = opx::DType::utf8})
                  .to_vector<std::string>(),
              ElementsAre("x y", "é,"));
  EXPECT_THAT(parsed("mass\n1,5\n", {.columns = {"mass"}, .delimiter = ';'}).to_vector<double>(),
              ElementsAre(1.5));
  EXPECT_THAT(parsed(",0,1\n0,5,6\n", {.header = true}).to_vector<double>(), ElementsAre(5, 6));
  EXPECT_EQ(parsed("0,1,2\n3,4,5\n", {.header = false}).size(), 6);
}

TEST_F(LoadCsv, LosesNoRowToAHeaderOrAComment) {
  for (const auto& [text, options] : std::vector<std::pair<std::string, opx::LoadOptions>>{
           {",v\n0,5\n1,6\n", {.header = true}},
           {"\"\",\"x\"\n\"1\",5\n\"2\",6\n", {.header = true}},
           {"\"x\"\n\"1\" 5\n\"2\" 6\n", {.columns = {"x"}}},
           {",0\n0,5\n1,6\n", {.columns = {"0"}}},
           {"# a remark\nid,a\n# 1,5\n# a \"remark, or two\n# another\nApt # 4,6\n", {.columns = {"a"}}},
           {"# of items,a\n1,5\n2,6\n", {.columns = {"a"}, .header = true}},
           {"# a,b\n5,1\n6,2\n", {.columns = {"a"}}}}) {
    EXPECT_THAT(parsed(text, options).to_vector<double>(), ElementsAre(5, 6)) << text;
  }
  EXPECT_THAT(parse_refusal("a,b\n7,5\n0,1\n9,6\n", {.columns = {"0", "1"}}), HasSubstr("by name"));
  EXPECT_THAT(parse_refusal("a" + std::string((1 << 20) + 1, ',')),
              HasSubstr("line 1 has more than 1048576 cells that are empty"));
}

TEST_F(LoadCsv, SaysWhatIsWrongWithAPickedColumn) {
  for (const auto& [text, words] :
       {std::pair{"a,b\nx,1\ny,oops\n", "line 3, column 2 holds \"oops\""},
        {"Title\na,c\n1,2\n", "no column is named \"b\". Line 2 has \"a\", \"c\""},
        {"b\tc\n1\t1.5\t\n", "row.names = FALSE"},
        {"b\n1,5\n", "line 2 has 2 cell(s)"},
        {"\"\",\"x\"\n\"1\",5\n", "Line 1 has \"\", \"x\""},
        {"b,b\n1,2\n", "2 columns \"b\""},
        {"a,b\nx,1\nSmith, 7,2\n", "line 3 has 3 cell(s)"},
        {"a,b,c\nx,1,\nx,2\n", "line 3 has 2 cell(s)"},
        {"a;b\nx;1.234\n", "thousands"}}) {
    EXPECT_THAT(parse_refusal(text, {.columns = {"b"}}), HasSubstr(words));
  }
}

TEST_F(LoadCsv, ChecksALaterRowAsItDoesTheFirst) {
  for (const char* cell : {"1e999", "1e", "1.5.2", "-", "1 2", "1,5", "0x1", "--1", "1.5f"}) {
    EXPECT_THAT(parse_refusal(std::string("1.5;2\n1.5;2\n1.5;2\n3;") + cell + "\n"),
                HasSubstr("line 4, column 2"))
        << cell;
  }
  EXPECT_THAT(parse_refusal("1;2\n1;2\n3;1.234\n"), HasSubstr("thousands"));
  EXPECT_THAT(parse_refusal("1,5;2\n1;2\n3,;1\n"), HasSubstr("line 3, column 1"));
}

// The first two rows always take the slow path, and later ones the fast path if they can.
TEST_F(LoadCsv, PicksFromALaterRowAsFromTheFirst) {
  const std::string top = "id,a,b\nA,1,2\nB,3,4\n";
  for (const char* label :
       {"C", "", "\"x,9\"", " \"x,9\"", "\"x\"\",9\"", "\"x,7,7\ny\"", "5\" pipe", "# 7"}) {
    EXPECT_THAT(parsed(top + label + ",5,6\r\nD,7,8\n", {.columns = {"b", "a", "b"}}).to_vector<double>(),
                ElementsAre(2, 1, 2, 4, 3, 4, 6, 5, 6, 8, 7, 8))
        << label;
  }
  EXPECT_THAT(parse_refusal(top + "C,5,6\nD,7,8,9\n", {.columns = {"a"}}), HasSubstr("line 5 has 4 cell(s)"));
  EXPECT_THAT(parse_refusal(top + "C,5\nD\n", {.columns = {"a"}}), HasSubstr("line 4 has 2 cell(s)"));
  EXPECT_THAT(parsed("id a\nA 1\nB 2\n# 9\nC 3\n", {.columns = {"a"}}).to_vector<double>(),
              ElementsAre(1, 2, 3));
  EXPECT_THAT(parse_refusal("id a\nA 1\nB 2\n 3\n", {.columns = {"a"}}), HasSubstr("line 4 has 1 cell(s)"));
}

TEST_F(LoadCsv, ReadsWhatSaveWrites) {
  const opx::SaveOptions named{.format = opx::FileFormat::csv, .columns = {"a, \"b\"", "c"}};
  const std::string text = written(opx::array<double>({0.1, -nan, 3, -inf}, {2, 2}), named);
  EXPECT_EQ(text, "\"a, \"\"b\"\"\",\"c\"\n0.1,nan\n3.0,-inf\n");
  EXPECT_THAT(parsed(text, {.columns = {"a, \"b\""}}).to_vector<double>(), ElementsAre(0.1, 3));
  EXPECT_EQ(
      parsed(written(opx::array<int>({0, 1, 2, 3, 4, 5}, {2, 3}), {.format = opx::FileFormat::csv})).size(),
      6);
  EXPECT_THAT(refusal([] { written(opx::ones({1}), {.format = opx::FileFormat::csv, .columns = {"=1+1"}}); }),
              HasSubstr("formula"));
}

TEST_F(LoadCsv, KeepsItsMessageShortAndPrintable) {
  const std::string message = load_refusal(file("x.csv", "1\n\xFF" + std::string(100000, 'x')));
  EXPECT_THAT(message, AllOf(HasSubstr("\"\\xffxxx"), testing::SizeIs(testing::Lt(1000))));
}

}  // namespace
}  // namespace io_tests
