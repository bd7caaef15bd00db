#include "io/line_reader.h"

#include "base/random.h"
#include "support/saved_as.h"
#include "support/scratch.h"

namespace nmt {
namespace {

using namespace std::string_literals;

std::vector<std::string> lines_of(const std::string& bytes) {
  const Scratch scratch;
  return read_text_lines(scratch.write("text", bytes));
}

std::string why_unread(const std::string& bytes) {
  return refusal([&] { lines_of(bytes); });
}

TEST(LineReader, OnlyLineFeedEndsALine) {
  EXPECT_THAT(lines_of("\ufeffa\r\nb\rc\n\nd\0e\u2028f\u0085\v\f"s),
              ElementsAre("a", "b\rc", "", "d\0e\u2028f\u0085\v\f"s));
  EXPECT_THAT(lines_of("\xff\xfe\0\0a\0\0\0"s), ElementsAre("a"));
  EXPECT_TRUE(lines_of("").empty());
  EXPECT_TRUE(lines_of(as_utf16("")).empty());
}

TEST(LineReader, ReadsJoinedArchivesOfAnySize) {
  for (const size_t size : {1, 65535, 65536, 65537, 131072, 1'000'000}) {
    const std::string line(size - 1, 'x');
    EXPECT_TRUE(lines_of(as_gzip(line + "\n") + as_gzip("") + as_gzip(line + "\n")) == std::vector({line, line}))
        << size;
    EXPECT_TRUE(lines_of(as_zstd(line + "\n") + as_zstd("") + as_zstd(line + "\n")) == std::vector({line, line}))
        << size;
  }
}

std::string random_line(RandomStream& random) {
  const std::vector<std::string> letters = {"a", "word ", "\t", "ß", "語", "😀", "\u2028", "\u010a", "x\ry", "\u0a0d"};
  std::string line;
  for (uint64_t count = random.below(random.below(20) == 0 ? 30'000 : 12); count > 0; --count)
    line += letters[random.below(letters.size())];
  return line;
}

// In up to three joined files, which are then packed in two pieces that meet at any byte.
std::string saved_somehow(const std::vector<std::string>& lines, RandomStream& random) {
  const uint64_t encoding = random.below(4);
  std::vector<std::string> files(1 + random.below(3));
  for (size_t i = 0; i < lines.size(); ++i) {
    const bool may_stay_open = i + 1 == lines.size() && i > 0 && !lines[i].empty() && (i + 1) % files.size() == 0;
    files[i * files.size() / lines.size()] += lines[i] + (may_stay_open && files.size() == 1 ? ""
                                                          : random.below(2) == 0             ? "\n"
                                                                                             : "\r\n");
  }
  std::string bytes;
  for (const std::string& file : files)
    bytes += encoding == 0 ? file : encoding == 1 ? "\ufeff" + file : as_utf16(file, encoding == 2);
  const size_t cut = random.below(bytes.size());
  const uint64_t packing = random.below(3);
  if (packing == 0) return bytes;
  return packing == 1 ? as_gzip(bytes.substr(0, cut)) + as_gzip(bytes.substr(cut))
                      : as_zstd(bytes.substr(0, cut)) + as_zstd(bytes.substr(cut));
}

TEST(LineReader, AnyLinesComeBackHoweverTheyWereSaved) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    RandomStream random(seed);
    std::vector<std::string> lines(1 + random.below(12));
    for (std::string& line : lines) line = random_line(random);
    ASSERT_TRUE(lines_of(saved_somehow(lines, random)) == lines) << "seed " << seed;
  }
}

TEST(LineReader, AnArchiveCutAnywhereIsRefused) {
  for (const std::string& archive : {as_gzip("one\ntwo\n"), as_zstd("one\ntwo\n")}) {
    for (size_t size = 4; size < archive.size(); ++size)
      EXPECT_THAT(why_unread(archive.substr(0, size)), HasSubstr("cut short")) << size;
    EXPECT_THAT(why_unread(archive + "garbage"), HasSubstr("damaged"));
  }
}

TEST(LineReader, RefusesByNameWhatItWouldMisread) {
  EXPECT_THAT(why_unread("one\rtwo\r"), HasSubstr("CR (carriage return)"));
  EXPECT_THAT(why_unread(as_utf16("a line of text\n").substr(2)), HasSubstr("UTF-16 without"));
  EXPECT_THAT(why_unread(as_utf16("text\n") + "x"), HasSubstr("middle of a letter"));
  EXPECT_THAT(why_unread(as_utf16("text\n") + "\0\xdc\n\0"s), HasSubstr("bytes that are no letter"));
  EXPECT_THAT(why_unread("PAR1\x15\x04\x15\xe0"), HasSubstr("a Parquet file"));
  RandomStream random(1);
  std::string noise(3000, 0);
  for (char& byte : noise) byte = static_cast<char>(random.below(256));
  EXPECT_THAT(why_unread(noise), HasSubstr("a binary file"));
  EXPECT_THAT(why_unread(as_gzip(std::string(257, '\0') + "ustar\0"s)), HasSubstr("tar archive"));
  EXPECT_THAT(why_unread("fine\nDie Gr\xf6\xdf"
                         "e der T\xfcr ist nicht das, was er will.\n"),
              AllOf(HasSubstr("line 2: not UTF-8"), HasSubstr("iconv")));
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST(LineReader, RefusesAWholeDocumentByName) {
  const std::vector<std::pair<std::string, std::string>> documents = {
      {"{\n  \"greeting\": \"Hello\"\n}\n", "a JSON document"},
      {R"([{"en": "a", "de": "b"}])", "a JSON document"},
      {"[\n" + repeated("  \"A sentence.\",\n", 9000) + "  \"The last.\"\n]", "a JSON document"},
      {repeated("{\"en\": \"a\"}\n", 9000), "a JSON Lines document"},
      {"\ufeff<?xml version=\"1.0\"?>\r\n<a><b>text</b></a>\r\n", "an XML or HTML document"},
      {"<!DOCTYPE html>\n<html><p>text</p></html>", "an XML or HTML document"},
      {"<strings>\n<s>text</s>\n</strings>\n", "an XML or HTML document"},
      {"<strings>\n" + repeated("  <s>text</s>\n", 9000) + "</strings>\n", "an XML or HTML document"},
      {"<?xml version=\"1.0\"?><tmx version=\"1.4\"></tmx>", "a TMX"},
      {"# A comment\n\nmsgid \"\"\nmsgstr \"\"\n", "a gettext PO document"}};
  for (const auto& [text, name] : documents) {
    EXPECT_THAT(why_unread(text), HasSubstr(name)) << text.substr(0, 50);
    EXPECT_THAT(why_unread(as_gzip(as_utf16(text))), HasSubstr(name)) << text.substr(0, 50);
  }
}

TEST(LineReader, TakesLinesThatMerelyHoldMarkup) {
  for (const std::string text :
       {"<p>One</p>\n<p>Two</p>\n", "<b><i>One</i></b>\n", "<br>\n<b>Two</b>\n", "<html> starts a page.\n",
        "<?xml version=\"1.0\"?> is the declaration.\n", "{name} left.\n", "[1]\n", "{\"a\": 1} is an object.\n",
        "{\"a\": 1}\nThat was JSON.\n", "[\"Hello\", he said]\n", "msgid \"a\" names a message.\n",
        "PAR1 is a gene.\n"}) {
    EXPECT_EQ(std::ssize(lines_of(text)), std::ranges::count(text, '\n')) << text;
  }
}

TEST(LineReader, RefusesWhatIsTooLargeWithoutReadingItAll) {
  EXPECT_THAT(refusal([] { read_file("/dev/zero", 1 << 20); }), HasSubstr("larger than 1.0 MiB"));
  std::string bomb;
  const std::string piece = as_zstd(std::string(1 << 20, 'x'));
  for (int i = 0; i < 100'000; ++i) bomb += piece;
  EXPECT_THAT(why_unread(bomb), HasSubstr("line 1: longer than the limit of 16.0 MiB"));
}

}  // namespace
}  // namespace nmt
