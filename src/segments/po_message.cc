#include "segments/po_message.h"

#include <regex>

#include "base/utf8.h"
#include "io/plural_forms.h"

namespace nmt {
namespace {

constexpr size_t kLongestLabel = 80;
constexpr size_t kLongestCountedMessage = 1000;

// As in "_File" and "Save &As", but not in file_name, %(user_name)s, &amp; or AT&T.
std::optional<size_t> place_of_accelerator(const std::string& label) {
  static const std::regex kLabel(R"(([A-Z][^_&~]*)?[_&~][A-Za-z][^_&~;]*)");
  if (label.size() > kLongestLabel || !std::regex_match(label, kLabel)) return std::nullopt;
  const auto is_small = [&](size_t at) { return at < label.size() && label[at] >= 'a' && label[at] <= 'z'; };
  const size_t place = label.find_first_of("_&~");
  const size_t word = label.rfind(' ', place) + 1;
  const bool is_in_first_word = word == 0 && is_small(place + 1) && (place == 1 || is_small(place - 1));
  const std::string before = label.substr(word, place - word);
  if (before.find_first_of("%{$<:/\\=.@") != std::string::npos || before.starts_with("--")) return std::nullopt;
  const size_t first_letter = std::min(label.find_first_not_of("(['\"`", word), place);
  const bool is_in_a_name = label[place] == '_' && is_small(first_letter) && place > first_letter + 2;
  if (place == word) return place > 0 || !is_small(1) ? std::optional(place) : std::nullopt;
  return is_in_first_word || (is_small(place + 1) && !is_in_a_name) ? std::optional(place) : std::nullopt;
}

// From a model that has learnt them. The sign in a variable's name is none.
bool has_accelerator(const std::string& translation, char sign) {
  const size_t place = translation.find(sign);
  if (place == std::string::npos || place + 1 == translation.size() || translation[place + 1] == ' ') return false;
  const size_t word = translation.rfind(' ', place) + 1;
  return translation.find_first_of("%{$<", word) > place;
}

// The one variable that can be the count, or nothing.
std::string variable_for_count(const std::string& message) {
  static const std::regex kCount(R"(%(\d\$|\(\w+\))?'?[lzj]{0,2}[diun]|%\((count|n|num\w*)\)s|\{(count|n|num\w*)\})");
  if (message.size() > kLongestCountedMessage) return "";
  const std::sregex_iterator first(message.begin(), message.end(), kCount);
  return std::distance(first, std::sregex_iterator()) == 1 ? first->str() : "";
}

}  // namespace

std::vector<PluralForm> plural_forms_in(const std::string& header_field) {
  constexpr int kCountsTried = 200;
  static const std::regex kNumber(R"(nplurals\s*=\s*([1-9])\b)");
  const std::string start = header_field.substr(0, kLongestCountedMessage);
  std::smatch number;
  if (!std::regex_search(start, number, kNumber)) return {};
  std::vector<PluralForm> forms(std::stoi(number.str(1)));
  for (int tried = 1; tried <= kCountsTried; ++tried) {
    const int count = tried % kCountsTried;
    const std::optional<int> form = plural_form_for(count, header_field);
    if (!form || *form >= std::ssize(forms)) return {};
    if (count == 1) forms[*form].is_for_one = true;
    if (count == kTypicalPlural) forms[*form].is_typical = true;
    if (count != 1 && !forms[*form].other_count) forms[*form].other_count = count;
  }
  return forms;
}

// English has two forms. For a language with more, a model writes the right one if it sees a count that calls for it.
PoMessage::PoMessage(const PoEntry& entry, const MessageFormat& format, const std::vector<PluralForm>& forms)
    : format_(&format) {
  if (!entry.plural_source) {
    std::string label = entry.source;
    const std::optional<size_t> place = place_of_accelerator(label);
    if (place && format.read(label.substr(*place, 2)).codes.empty()) {
      accelerator_ = label.substr(*place, 2);
      label.erase(*place, 1);
    }
    forms_.push_back({add_source(label)});
    written_.back() = entry.source;
    return;
  }
  const std::string& plural = *entry.plural_source;
  add_source(plural);
  variable_ = variable_for_count(plural);
  for (const auto& [is_for_one, is_typical, other_count] : forms) {
    // "One file" won't do for a form that 21 has too.
    const bool singular_will_do = other_count.value_or(0) == 0 || variable_for_count(entry.source) == variable_;
    if (is_for_one && singular_will_do && forms.size() > 1) {
      const size_t singular = add_source(entry.source);
      forms_.push_back(forms.size() > 2 ? form_with_count(singular, 1, /*is_in_memories=*/true) : Form{singular});
    } else {
      forms_.push_back(forms.size() > 2 && other_count ? form_with_count(0, *other_count, is_typical) : Form());
    }
  }
}

size_t PoMessage::add_source(const std::string& text) {
  sources_.push_back(format_->read(text));
  written_.push_back(text);
  return sources_.size() - 1;
}

PoMessage::Form PoMessage::form_with_count(size_t source, int count, bool is_in_memories) {
  const std::string text = written_[source];
  const std::string number = std::to_string(count);
  if (variable_.empty() || text.find(variable_) == std::string::npos || text.find(number) != std::string::npos)
    return {source};
  return {add_source(utf8::replace_all(text, variable_, number)), number, source, is_in_memories};
}

// Before the same letter, or else before the first. A script without that alphabet gets it in brackets.
std::string PoMessage::with_accelerator(std::string translation) const {
  if (accelerator_.empty() || has_accelerator(translation, accelerator_[0])) return translation;
  std::optional<size_t> first;
  bool is_in_variable = false;
  for (size_t at = 0; at < translation.size(); ++at) {
    const auto letter = static_cast<uint8_t>(translation[at]);
    is_in_variable =
        letter != ' ' && (is_in_variable || std::string_view("%{<$\\").find(translation[at]) != std::string_view::npos);
    if (is_in_variable || std::isalpha(letter) == 0) continue;
    if (std::tolower(letter) == std::tolower(accelerator_[1])) return translation.insert(at, 1, accelerator_[0]);
    first = first.value_or(at);
  }
  if (first) return translation.insert(*first, 1, accelerator_[0]);
  return translation.insert(translation.find_last_not_of(".:\n ") + 1, "(" + utf8::to_upper(accelerator_) + ")");
}

std::string PoMessage::written_out(const Filling& filling, size_t source) const {
  if (filling.is_as_written) return format_->write(format_->read(filling.text.text), sources_[source]);
  return with_accelerator(format_->write(filling.text, sources_[source]));
}

std::vector<std::string> PoMessage::translations(BilingualFile::Fillings fillings, Assessment& assessment) const {
  const auto filling_of = [&](size_t source) { return fillings[source].value_or(Filling()); };
  std::vector<std::string> all;
  for (const auto& [source, count, with_variable, is_in_memories] : forms_) {
    Filling filling = filling_of(source);
    std::string text = written_out(filling, source);
    if (!count.empty()) {
      const size_t place = text.find(count);
      const bool is_matched = is_in_memories && filling_of(with_variable).assessment.is_exact_match();
      if (!is_matched && place != std::string::npos && place == text.rfind(count)) {
        text.replace(place, count.size(), variable_);
      } else {
        filling = filling_of(with_variable);
        text = written_out(filling, with_variable);
      }
    }
    assessment.add(filling.assessment);
    all.push_back(text);
  }
  return all;
}

}  // namespace nmt
