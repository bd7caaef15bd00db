#include "io/po_entry.h"

#include <gettext-po.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <mutex>

#include "base/error.h"
#include "base/utf8.h"

namespace nmt {
namespace {

std::mutex gettext_mutex;  // The library's parser has global state, and its handlers get none of ours.
std::string first_gettext_error;

// In place of the library's handler, which prints and exits. After a fatal error it mustn't return.
void note_gettext_error(int severity, const char* message) {
  if (severity == PO_SEVERITY_FATAL_ERROR) throw RunError("libgettextpo could not go on: {}", message);
  if (severity == PO_SEVERITY_ERROR && first_gettext_error.empty()) first_gettext_error = message;
}

constexpr po_xerror_handler kGettextHandler = {
    [](int severity, po_message_t, const char*, size_t, size_t, int, const char* message) {
      note_gettext_error(severity, message);
    },
    [](int severity, po_message_t, const char*, size_t, size_t, int, const char* message, po_message_t, const char*,
       size_t, size_t, int, const char*) { note_gettext_error(severity, message); }};

PoEntry entry_of(po_message_t message) {
  PoEntry entry{.source = po_message_msgid(message),
                .is_fuzzy = po_message_is_fuzzy(message) != 0,
                .is_obsolete = po_message_is_obsolete(message) != 0};
  if (const char* context = po_message_msgctxt(message)) entry.context = context;
  if (const char* plural = po_message_msgid_plural(message)) entry.plural_source = plural;
  if (!entry.plural_source) entry.translations.emplace_back(po_message_msgstr(message));
  for (int form = 0; const char* translation = po_message_msgstr_plural(message, form); ++form)
    entry.translations.emplace_back(translation);
  return entry;
}

[[noreturn]] void fail_to_hand_over() {
  throw RunError("a PO file's entry could not be handed to libgettextpo: {}.", std::strerror(errno));
}

}  // namespace

bool PoEntry::is_header() const {
  return source.empty() && !context && !is_obsolete && !translations.empty() && !translations.front().empty();
}

bool PoEntry::asks_for_credits() const {
  return source == "translator-credits" || source == "translator_credits" ||
         context.value_or("").ends_with(" OF TRANSLATORS");
}

std::string PoEntry::field(const char* name) const {
  const std::unique_ptr<char, decltype(&std::free)> value(po_header_field(translations.front().c_str(), name),
                                                          std::free);
  return value ? std::string(utf8::trim(value.get())) : "";
}

PoEntryParser::PoEntryParser()
    : descriptor_(memfd_create("po-entry", MFD_CLOEXEC)), name_(fmt::format("/proc/self/fd/{}", descriptor_)) {
  if (descriptor_ < 0) fail_to_hand_over();
}

PoEntryParser::~PoEntryParser() { close(descriptor_); }

PoEntry PoEntryParser::parse(std::string_view text) {
  if (pwrite(descriptor_, text.data(), text.size(), 0) != std::ssize(text) ||
      ftruncate(descriptor_, std::ssize(text)) != 0)
    fail_to_hand_over();
  const std::scoped_lock lock(gettext_mutex);
  first_gettext_error.clear();
  const std::unique_ptr<po_file, decltype(&po_file_free)> file(po_file_read(name_.c_str(), &kGettextHandler),
                                                               po_file_free);
  if (!file) fail_to_hand_over();
  const std::unique_ptr<struct po_message_iterator, decltype(&po_message_iterator_free)> messages(
      po_message_iterator(file.get(), nullptr), po_message_iterator_free);
  po_message_t message = po_next_message(messages.get());
  PoEntry entry = message != nullptr ? entry_of(message) : PoEntry();
  if (message == nullptr && first_gettext_error.empty()) first_gettext_error = "no message";
  if (!first_gettext_error.empty()) entry.fault = fmt::format("not a valid PO entry ({:.80})", first_gettext_error);
  return entry;
}

}  // namespace nmt

// For LeakSanitizer: the library never frees a file's name or a message's context.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:libgettextpo"; }
