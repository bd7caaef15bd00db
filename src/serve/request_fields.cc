#include "serve/request_fields.h"

#include <curl/curl.h>

#include "base/utf8.h"

namespace nmt {
namespace {

constexpr size_t kMostFields = 100;

std::string percent_decoded(std::string_view text) {
  int length = 0;
  const std::unique_ptr<char, decltype(&curl_free)> bytes(
      curl_easy_unescape(nullptr, std::string(text).c_str(), static_cast<int>(text.size()), &length), curl_free);
  if (!bytes) throw std::bad_alloc();
  return {bytes.get(), static_cast<size_t>(length)};
}

// Removes it from `text`, with the separator.
std::string_view take_until(std::string_view separator, std::string_view& text) {
  const size_t end = std::min(text.find(separator), text.size());
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(std::min(end + separator.size(), text.size()));
  return taken;
}

// Such as the name in: form-data; name="q"
std::string parameter_in(std::string_view header, const std::string& name) {
  while (!header.empty()) {
    std::string_view value = utf8::trim(take_until(";", header));
    if (utf8::to_lower(take_until("=", value)) == name) return utf8::replace_all(take_until("\r", value), "\"", "");
  }
  return "";
}

}  // namespace

RequestFields::RequestFields(const HttpRequest& request) {
  std::string_view target = request.target;
  path_ = percent_decoded(take_until("?", target));
  add_form(target);
  const std::string type = request.header("content-type");
  const size_t start = request.body.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  if (start == std::string::npos) return;
  if (utf8::to_lower(type).starts_with("multipart/form-data")) {
    add_parts(request.body, type);
  } else if (type.find("json") != std::string::npos || request.body[start] == '{') {  // curl calls anything a form.
    add_json(request.body);
  } else {
    add_form(request.body);
  }
}

void RequestFields::add(const std::string& name, const std::string& value) {
  if (!utf8::is_valid(name) || !utf8::is_valid(value)) throw Refusal(400, "The request's text is not UTF-8.");
  if (fields_.size() == kMostFields) throw Refusal(400, "The request has over {} fields.", kMostFields);
  Json& field = fields_[name];
  if (name != "q" || field.is_null()) return void(field = value);
  if (!field.is_array()) field = Json::array({field});
  field.push_back(value);
}

void RequestFields::add_form(std::string_view form) {
  const auto decoded = [](std::string_view text) { return percent_decoded(utf8::replace_all(text, "+", " ")); };
  while (!form.empty()) {
    std::string_view field = take_until("&", form);
    const std::string_view name = take_until("=", field);
    if (!name.empty()) add(decoded(name), decoded(field));
  }
}

void RequestFields::add_parts(std::string_view body, const std::string& content_type) {
  constexpr size_t kLongestBoundary = 70;
  const std::string boundary = parameter_in(content_type, "boundary");
  if (boundary.empty() || boundary.size() > kLongestBoundary) throw Refusal(400, "The form has no valid boundary.");
  take_until("--" + boundary, body);
  while (!body.starts_with("--")) {
    if (body.empty()) throw Refusal(400, "The form is cut short.");
    std::string_view part = take_until("\r\n--" + boundary, body);
    const std::string name = parameter_in(take_until("\r\n\r\n", part), "name");
    if (!name.empty()) add(name, std::string(part));
  }
}

void RequestFields::add_json(const std::string& body) {
  Json value = parse_json(body);
  if (!value.is_object() && !value.is_array()) throw Refusal(400, "The request's body is not a JSON object in UTF-8.");
  value.is_object() ? fields_.update(value) : void(fields_[""] = std::move(value));
}

const Json& RequestFields::get(const std::string& name) const {
  static const Json kAbsent;
  return fields_.contains(name) ? fields_.at(name) : kAbsent;
}

std::string RequestFields::text(const std::string& name) const {
  const Json& value = get(name);
  if (value.is_number_integer()) return value.dump();
  if (!value.is_null() && !value.is_string()) throw Refusal(400, "'{}' must be a text.", name);
  return value.is_null() ? "" : value.get<std::string>();
}

}  // namespace nmt
