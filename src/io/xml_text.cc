#include "io/xml_text.h"

#include <charconv>
#include <regex>

#include "base/log.h"
#include "base/units.h"
#include "io/languages.h"

namespace nmt {
namespace {

constexpr size_t kDeclarationBytes = 200;
constexpr size_t kLongestReference = 12;

// As XML has it, with one exception. Editors convert a file from UTF-16 and leave its declaration, so a declaration
// that is readable as bytes doesn't make it so.
std::string encoding_of_xml(std::string_view start) {
  if (std::string marked = marked_encoding(start); !marked.empty()) return marked;
  if (start.substr(0, 2).find('\0') != std::string_view::npos) return start.front() == 0 ? "UTF-16BE" : "UTF-16LE";
  const std::string declaration(start.substr(0, std::min(start.find("?>"), kDeclarationBytes)));
  std::smatch name;
  if (!std::regex_search(declaration, name, std::regex(R"(^<\?xml\s.*encoding\s*=\s*["']([\w.:-]+))"))) return "";
  return normal_language(name.str(1)).starts_with("utf") || normal_language(name.str(1)) == "unicode" ? ""
                                                                                                      : name.str(1);
}

// The character that `text` starts with, raw or as a numeric reference, and the bytes that it takes.
std::pair<uint32_t, size_t> first_character(std::string_view text) {
  const size_t end = text.substr(0, kLongestReference).find(';');
  if (!text.starts_with("&#") || end == std::string_view::npos) return {static_cast<uint8_t>(text.front()), 1};
  uint32_t number = 0;
  const bool is_hex = text[2] == 'x';
  const auto parsed = std::from_chars(&text[is_hex ? 3 : 2], &text[end], number, is_hex ? 16 : 10);
  if (parsed.ptr != &text[end] || parsed.ec != std::errc()) return {'&', 1};
  return {number, end + 1};
}

}  // namespace

// XML forbids most control characters, yet tools copy them from Word: its line and page breaks and its two hyphens.
void XmlText::append_legal_text(std::string& text) {
  constexpr uint32_t kUnbreakableHyphen = 0x1e;
  std::string_view rest = unchecked_;
  // A reference may go on in the next block.
  while (!rest.empty() && (has_ended_ || rest.front() != '&' || rest.size() >= kLongestReference)) {
    const auto [letter, bytes] = rest.front() == '&'
                                     ? first_character(rest)
                                     : std::pair<uint32_t, size_t>(static_cast<uint8_t>(rest.front()), 1);
    if ((letter >= ' ' && letter != 0xfffe && letter != 0xffff) || letter == '\t' || letter == '\n' || letter == '\r') {
      text += rest.substr(0, bytes);
    } else if (whole_ != nullptr) {
      text.append(bytes, ' ');
    } else {
      ++control_characters_;
      text += letter == kUnbreakableHyphen ? "-" : letter == '\v' || letter == '\f' ? " " : "";
    }
    rest.remove_prefix(bytes);
  }
  unchecked_ = std::string(rest);
}

void XmlText::append_to(std::string& text) {
  std::string block;
  while (block.size() < kDeclarationBytes && !has_ended_) has_ended_ = !bytes_.append_to(block);
  if (!decoder_ && block.substr(0, 2).find('<') == std::string::npos) refuse_binary(block, path());
  if (!decoder_ && whole_ != nullptr) whole_->encoding = encoding_of_xml(block);
  TextDecoder& decoder = decoder_ ? *decoder_ : decoder_.emplace(encoding_of_xml(block), path());
  const size_t earlier = unchecked_.size();
  decoder.append(block, has_ended_, unchecked_);
  if (whole_ != nullptr) check_size_of_whole(whole_->text.append(unchecked_, earlier), path());
  append_legal_text(text);
  if (has_ended_ && control_characters_ > 0) {
    log::warning_once(
        fmt::format("'{}' has {}, which XML forbids. Word's breaks became spaces and its hyphens "
                    "'-'; the rest were dropped.",
                    path().string(), count_of(control_characters_, "control character")));
  }
}

}  // namespace nmt
