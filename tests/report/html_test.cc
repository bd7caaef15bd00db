#include "report/html.h"

#include <gmock/gmock.h>

namespace nmt {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Html, TextStaysTextInEveryPart) {
  const std::string markup = R"("><script>)";
  for (const std::string& part :
       {html::table({markup}, {{markup}}), html::table_of_texts({markup}, {{markup}}), html::page(markup, ""),
        html::paragraph(markup), html::command(markup), html::list({markup}), html::section(markup, "."),
        html::folded(markup, "."), html::chart(markup, {{markup, {{1, 2}}}}),
        html::chart(markup, {{markup, {{1, 2}, {2, 3}}}})}) {
    EXPECT_THAT(part, HasSubstr("&#34;&#62;&#60;script&#62;"));
    EXPECT_THAT(part, Not(HasSubstr("<script")));
  }
}

TEST(Html, AFlatLineIsANumber) {
  const std::string chart = html::chart("size", {{"", {{1, 2048}, {2, 2048}}}});
  EXPECT_THAT(chart, HasSubstr(">2,048<"));
  EXPECT_THAT(chart, Not(HasSubstr("<svg")));
}

TEST(Html, ANearlyFlatLineIsARange) {
  EXPECT_THAT(html::chart("memory", {{"", {{1, 1510}, {2, 1500}, {3, 1520}}}}), HasSubstr(">between 1,500 and 1,520<"));
  EXPECT_THAT(html::chart("BLEU", {{"", {{1, 44}, {2, 46}}}}), HasSubstr("<svg"));
}

TEST(Html, ACurveHasFiniteCoordinates) {
  for (const double value : {-3.0, 1e-12, 1e30}) {
    const std::string chart = html::chart("loss", {{"", {{0, value}, {0, 2 * value}}}});
    EXPECT_THAT(chart, HasSubstr("<circle"));
    EXPECT_THAT(chart, Not(testing::ContainsRegex("nan|inf"))) << value;
  }
}

TEST(Html, ALongRunsChartStaysSmall) {
  html::Series series;
  for (int step = 1; step <= 100'000; ++step) series.points.push_back({1.0 * step, 1.0 / step});
  EXPECT_LT(html::chart("loss", {series}).size(), 10'000);
}

}  // namespace
}  // namespace nmt
