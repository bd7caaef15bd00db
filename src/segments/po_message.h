#pragma once

#include "io/po_entry.h"
#include "segments/bilingual_file.h"
#include "segments/message_format.h"

namespace nmt {

// The counts that a language's plural forms are for.
struct PluralForm {
  bool is_for_one = false;
  bool is_typical = false;         // A memory has this one for the plural.
  std::optional<int> other_count;  // The lowest above 1, or else 0.
};

// Empty if that is no valid Plural-Forms.
std::vector<PluralForm> plural_forms_in(const std::string& header_field);

// One message of a PO file as texts to translate, and its translations from theirs.
class PoMessage {
 public:
  PoMessage(const PoEntry& entry, const MessageFormat& format, const std::vector<PluralForm>& forms);

  const std::vector<MarkedText>& sources() const { return sources_; }
  const std::string& as_written(size_t source) const { return written_[source]; }

  // One for each plural form. `fillings` are those of sources(), and none is missing.
  std::vector<std::string> translations(BilingualFile::Fillings fillings, Assessment& assessment) const;

 private:
  struct Form {
    size_t source = 0;
    std::string count;         // That stands for the variable in the source, or empty.
    size_t with_variable = 0;  // The source to fall back on.
    bool is_in_memories = false;
  };

  size_t add_source(const std::string& text);
  Form form_with_count(size_t source, int count, bool is_in_memories);
  std::string written_out(const Filling& filling, size_t source) const;
  std::string with_accelerator(std::string translation) const;

  const MessageFormat* format_;
  std::vector<MarkedText> sources_;  // With plural forms, the plural comes first.
  std::vector<std::string> written_;
  std::vector<Form> forms_;
  std::string variable_;     // For the count, such as %d.
  std::string accelerator_;  // Its sign and its letter, such as _F.
};

}  // namespace nmt
