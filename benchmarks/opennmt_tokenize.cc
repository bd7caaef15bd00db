// Our OpenNMT Tokenizer, for comparing it with the original. Each line of standard input is a request in JSON:
//   {"options": {...}, "files": {OPTION: PATH}, "lines": [TEXT...], "tokens": [[TOKEN...]...], "training": false}
// and each line of the output has the lines' tokens, the tokens' texts and the seconds that splitting took, or an
// error.
#include <iostream>

#include "base/error.h"
#include "base/stopwatch.h"
#include "text/opennmt/opennmt_tokenizer.h"

namespace nmt {
namespace {

Json answer(const Json& request) {
  opennmt::Description description{request.at("options")};
  for (const auto& [option, path] : request.at("files").get<std::map<std::string, std::string>>())
    description.files[option] = read_file(path);
  const opennmt::Tokenizer tokenizer(description, "the request");
  RandomStream random(1);
  const opennmt::Draws dropout{&random, tokenizer.settings().bpe_dropout};
  const opennmt::Draws* draws = request.value("training", false) ? &dropout : nullptr;
  const auto lines = request.at("lines").get<std::vector<std::string>>();
  std::vector<std::vector<std::string>> tokens;
  tokens.reserve(lines.size());
  const Stopwatch stopwatch;
  for (const std::string& line : lines) tokens.push_back(tokenizer.split(line, draws));
  Json result = {{"seconds", stopwatch.seconds()}, {"lines", Json::array()}};
  result["tokens"] = tokens;
  for (const Json& each : request.at("tokens"))
    result["lines"].push_back(tokenizer.join(each.get<std::vector<std::string>>()));
  return result;
}

}  // namespace
}  // namespace nmt

int main() try {
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << nmt::answer(nmt::Json::parse(line)).dump() << '\n' << std::flush;
    } catch (const std::exception& error) {
      std::cout << nmt::Json{{"error", error.what()}}.dump() << '\n' << std::flush;
    }
  }
} catch (...) {
  return 1;
}
