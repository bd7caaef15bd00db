#pragma once

#include "serve/http_message.h"

namespace nmt {

// What a request says, in its query and in a body that is JSON or a form. Its methods throw a Refusal.
class RequestFields {
 public:
  explicit RequestFields(const HttpRequest& request);

  const std::string& path() const { return path_; }

  // Null if it is absent. A body that is a JSON list has the name "".
  const Json& get(const std::string& name) const;
  // Empty if it is absent.
  std::string text(const std::string& name) const;

 private:
  void add(const std::string& name, const std::string& value);
  void add_form(std::string_view form);
  void add_parts(std::string_view body, const std::string& content_type);
  void add_json(const std::string& body);

  std::string path_;
  Json fields_ = Json::object();
};

}  // namespace nmt
