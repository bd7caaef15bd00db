#include "text/protected_tokens.h"

#include <gmock/gmock.h>

namespace nmt {
namespace {

TEST(Tags, MustComeAsOftenInAnyOrder) {
  const std::vector<std::string> sources = {"｟a｠ x ｟b｠", "<b>x", "x", "｟a｠", "", "｟two words｠"};
  const std::vector<std::string> translations = {"｟b｠｟a｠", "y", "y ｟c｠", "｟a｠｟a｠", "", "y"};
  EXPECT_EQ(share_with_same_tags(sources, translations, std::vector<std::string>{"<b>", "｟a｠"}), 40);
}

}  // namespace
}  // namespace nmt
