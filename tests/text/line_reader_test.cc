#include "text/line_reader.h"

#include <zlib.h>

#include "support/scratch.h"

namespace nmt {
namespace {

using namespace std::string_literals;

std::vector<std::string> lines_of(const std::string& bytes) {
  const Scratch scratch;
  return read_text_lines(scratch.write("text", bytes));
}

std::string gzip(const std::string& text) {
  const Scratch scratch;
  gzFile file = gzopen((scratch.path() / "gz").c_str(), "wb");
  gzwrite(file, text.data(), text.size());
  gzclose(file);
  return read_file(scratch.path() / "gz");
}

TEST(LineReader, OnlyLineFeedEndsALine) {
  EXPECT_THAT(lines_of("\xef\xbb\xbf"
                       "a\r\nb\rc\n\nd\0e\u2028f"s),
              ElementsAre("a", "b\rc", "", "d\0e\u2028f"s));
  EXPECT_TRUE(lines_of("").empty());
}

TEST(LineReader, ReadsJoinedGzipMembersOfAnySize) {
  for (const size_t size : {1, 65535, 65536, 65537, 1'000'000}) {
    const std::string line(size - 1, 'x');
    EXPECT_TRUE(lines_of(gzip(line + "\n") + gzip("") + gzip(line + "\n")) == std::vector({line, line})) << size;
  }
}

TEST(LineReader, RefusesWhatItWouldMisread) {
  const std::string archive = gzip("one\ntwo\n");
  EXPECT_THAT(refusal([&] { lines_of(archive.substr(0, archive.size() - 3)); }), HasSubstr("cut short"));
  EXPECT_THAT(refusal([&] { lines_of(archive + "garbage"); }), HasSubstr("damaged"));
  EXPECT_THAT(refusal([] { lines_of("\xff\xfeh\0i\0"s); }), HasSubstr("UTF-16"));
  EXPECT_THAT(refusal([] { lines_of("fine\nGr\xf6\xdf\n"); }), HasSubstr("line 2: not UTF-8"));
}

}  // namespace
}  // namespace nmt
