#pragma once

#include "segments/segment.h"

namespace nmt {

// The syntax that a PO message's flag names, such as c-format. The program that reads it fails on a broken directive,
// and on a sign of the text that looks like one.
class MessageFormat {
 public:
  // `flags` is what follows "#,". Without a format among them, a message is only text.
  static const MessageFormat& named_in(std::string_view flags);

  MessageFormat(const char* directives, std::string doubled)
      : directives_({directives}), doubled_(std::move(doubled)) {}
  MessageFormat() = default;

  // Its directives become codes, and a sign that is doubled to stand for itself becomes single.
  MarkedText read(const std::string& message) const;
  // A model that has learnt from such messages may give a sign that is doubled already. `source` tells it from two.
  std::string write(const MarkedText& translation, const MarkedText& source) const;

 private:
  Masker directives_;  // It finds the doubled signs too.
  std::string doubled_;
};

// What stands for a value in programs' messages of any kind, beyond what the model keeps by itself.
Masker variables_of_messages(const Masker& of_model);

// Whether its values are taken in the order of its directives, as printf does.
bool has_unnumbered_directives(const MarkedText& message);

}  // namespace nmt
