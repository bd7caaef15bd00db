#include "io/tbx_terms.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/nearest_name.h"
#include "io/languages.h"
#include "io/term_table.h"
#include "io/xml_reader.h"

namespace nmt {
namespace {

enum class TermStatus : uint8_t { kPreferred, kAdmitted, kDeprecated };

struct TbxConcept {
  int64_t line = 0;
  std::map<std::string, std::vector<std::pair<TermStatus, std::string>>> terms;  // By language.
};

template <typename Visit>
void for_each_element(const XmlNode& node, const Visit& visit) {
  for (const XmlNode& child : node.children) {
    visit(child);
    for_each_element(child, visit);
  }
}

// The note is an element of its own in TBX 3's tag style.
TermStatus status_of_term(const XmlNode& group) {
  TermStatus status = TermStatus::kAdmitted;
  for_each_element(group, [&](const XmlNode& note) {
    const std::string kind = ascii_lowercase(
        std::string(note.name == "termNote" || note.name == "descrip" ? note.attribute("type") : note.name));
    if (!kind.ends_with("status") && kind != "normativeauthorization" && kind != "forbidden") return;
    const std::string value = ascii_lowercase(note.all_text());
    const auto says = [&](std::string_view word) { return value.find(word) != std::string::npos; };
    if (says("preferred") && status == TermStatus::kAdmitted) status = TermStatus::kPreferred;
    if (is_forbidding(value) || (kind == "forbidden" && says("true"))) status = TermStatus::kDeprecated;
  });
  return status;
}

class TbxConcepts : public XmlHandler {
 public:
  explicit TbxConcepts(const Path& file) : file_(file) {
    for (XmlReader reader(file, *this); reader.read_more();) continue;
  }

  std::string own_language;
  std::set<std::string> languages;
  std::vector<TbxConcept> all;

 private:
  bool is_record(std::string_view name) const override { return name == "termEntry" || name == "conceptEntry"; }
  void close() override {}

  void open(const XmlNode& element) override {
    if (std::exchange(has_root_, true)) return;
    if (element.name != "martif" && ascii_lowercase(element.name) != "tbx")
      throw UserError("'{}' starts with <{:.40}>, so it is not TBX. Export the glossary as TBX or CSV.", file_.string(),
                      element.name);
    own_language = normal_language(element.attribute("xml:lang"));
  }

  void take(const XmlNode& record, int64_t line) override {
    TbxConcept& own = all.emplace_back(TbxConcept{line});
    for (const XmlNode& section : record.children) {
      if (section.name != "langSet" && section.name != "langSec") continue;
      const std::string_view code = section.attribute("xml:lang");
      auto& terms =
          own.terms[*languages.insert(normal_language(code.empty() ? section.attribute("lang") : code)).first];
      for (const XmlNode& group : section.children) {
        for_each_element(group, [&](const XmlNode& each) {
          if (each.name == "term") terms.emplace_back(status_of_term(group), each.all_text());
        });
      }
      std::ranges::stable_sort(terms, {}, [](const auto& each) { return each.first; });
    }
  }

  void lose(const std::string& fault, int64_t line) override {
    throw UserError("'{}', line {}: {}. Mend that entry, or export the glossary again.", file_.string(), line, fault);
  }

  Path file_;
  bool has_root_ = false;
};

// The file's codes that stand for `wanted`: itself, or else its variants. Empty if it is empty.
std::set<std::string> codes_for(const std::string& wanted, const std::set<std::string>& codes) {
  if (codes.contains(wanted)) return {wanted};
  std::set<std::string> found;
  std::ranges::copy_if(codes, std::inserter(found, found.end()),
                       [&](const std::string& code) { return may_be_same_language(code, wanted); });
  return found;
}

std::array<std::set<std::string>, 2> sides_of_termbase(const Path& file, const TbxConcepts& concepts,
                                                       const ReadOptions& options) {
  const std::string source = normal_language(options.source_language);
  const std::string target = normal_language(options.target_language);
  std::array sides = {codes_for(source.empty() && target.empty() ? concepts.own_language : source, concepts.languages),
                      codes_for(target, concepts.languages)};
  const size_t open = target.empty() ? 1 : 0;
  if ((source.empty() || target.empty()) && !sides[1 - open].empty()) {
    std::ranges::set_difference(concepts.languages, sides[1 - open], std::inserter(sides[open], sides[open].end()));
    if (sides[open].size() > 1) sides[open].clear();
  }
  if (!sides[0].empty() && !sides[1].empty()) return sides;
  throw UserError("'{}' {}. Set data.source_language and data.target_language to two of its languages: {}.",
                  file.string(),
                  source.empty() || target.empty() ? "doesn't say which languages are meant"
                                                   : fmt::format("lacks '{}'", sides[0].empty() ? source : target),
                  fmt::join(concepts.languages, ", "));
}

}  // namespace

std::vector<TbxTerm> read_tbx_terms(const Path& file, const ReadOptions& options) {
  const TbxConcepts concepts(file);
  if (concepts.languages.empty()) return {};
  const auto sides = sides_of_termbase(file, concepts, options);
  std::vector<TbxTerm> pairs;
  for (const TbxConcept& each : concepts.all) {
    std::array<std::vector<std::string>, 2> terms;
    for (const auto& [language, own] : each.terms) {
      for (const auto& [status, term] : own) {
        if (sides[0].contains(language)) terms[0].push_back(term);  // A source may well use a deprecated term.
        if (sides[1].contains(language) && status != TermStatus::kDeprecated) terms[1].push_back(term);
      }
    }
    for (const std::string& source : terms[0]) {
      for (const std::string& target : terms[1]) pairs.push_back({{source, target}, each.line});
    }
  }
  return pairs;
}

}  // namespace nmt
