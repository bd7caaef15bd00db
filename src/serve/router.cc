#include "serve/router.h"

#include "base/utf8.h"
#include "serve/page_files.h"

namespace nmt {
namespace {

struct Route {
  void (*answer)(const Call&);
  bool needs_key = true;
};

void describe_models(const Call& call) {
  Json list = Json::array();
  for (const ServedModel* model : call.models) {
    constexpr size_t kMostPairsListed = 500;
    const auto& pairs = model->directions().pairs();
    Json& entry =
        list.emplace_back(Json{{"name", model->name()}, {"pairs", Json::array()}, {"files", model->describe_files()}});
    for (const auto& [source, target] : std::span(pairs).first(std::min(pairs.size(), kMostPairsListed)))
      entry["pairs"].push_back({{"source", source}, {"target", target}});
  }
  call.reply.send(HttpResponse::of_json(list));
}

void refuse_training(const Call& /*call*/) {
  throw Refusal(400, "This server doesn't fine-tune. Use nmt-train init with --checkpoint_path.");
}
void refuse_detection(const Call& /*call*/) {
  throw Refusal(400, "This server detects no languages. Name the source language.");
}
void refuse_files(const Call& /*call*/) {
  throw Refusal(400, "This server takes no files. Give an XLIFF or PO file to nmt-train infer.");
}

// By the path in lower case, since the plug-ins spell it in two ways. Weblate asks for the languages without its key.
const std::map<std::string, Route>& all_routes() {
  static const std::map<std::string, Route> kRoutes = {
      {"models", {describe_models}},
      {"languages", {libretranslate::languages, /*needs_key=*/false}},
      {"translate", {libretranslate::translate}},
      {"detect", {refuse_detection}},
      {"translate_file", {refuse_files}},
      {"mtrestservice/translatejson", {opus_cat::translate}},
      {"mtrestservice/listsupportedlanguagepairs", {opus_cat::list_language_pairs}},
      {"mtrestservice/getlanguagepairmodeltags", {opus_cat::list_model_tags}},
      {"mtrestservice/checkmodelstatus", {opus_cat::check_model_status}},
      {"mtrestservice/preorderbatch", {opus_cat::pre_order}},
      {"mtrestservice/customize", {refuse_training}}};
  return kRoutes;
}

std::string without_outer_slashes(const std::string& path) {
  const size_t first = path.find_first_not_of('/');
  return first == std::string::npos ? "" : path.substr(first, path.find_last_not_of('/') + 1 - first);
}

std::optional<HttpResponse> page_at(const std::string& path) {
  const std::string name = path.empty() ? "page.html" : path;
  if (!kPageFiles.contains(name)) return std::nullopt;
  const char* const type = name.ends_with(".html") ? "html" : name.ends_with(".css") ? "css" : "javascript";
  return HttpResponse{200, std::string(kPageFiles.at(name)), fmt::format("text/{}; charset=utf-8", type)};
}

}  // namespace

void Router::route(const HttpRequest& request, const Reply& reply) const {
  access_.check_sender(request);
  if (request.method != "GET" && request.method != "POST" && request.method != "HEAD")
    throw Refusal(405, "Use GET or POST.");
  const RequestFields fields(request);
  std::string path = without_outer_slashes(fields.path());
  if (auto page = page_at(path)) return reply.send(std::move(*page));
  std::span<const ServedModel* const> models = models_;
  for (size_t i = 0; i < models_.size() && models.size() == models_.size(); ++i) {
    const std::string start = "models/" + models_[i]->name() + "/";
    if (!path.starts_with(start)) continue;
    path = without_outer_slashes(path.substr(start.size()));
    models = models.subspan(i, 1);
  }
  const auto found = all_routes().find(utf8::to_lower(path));
  if (found == all_routes().end())
    throw Refusal(404, "There is nothing at this address. The server's page, at /, has the settings for each tool.");
  if (found->second.needs_key) access_.check_key(request, fields);
  found->second.answer({fields, models, scheduler_, reply});
}

void Router::handle(const HttpRequest& request, const Reply& reply) const {
  try {
    route(request, reply);
  } catch (const Refusal& refusal) {
    reply.send(refusal.response());
  } catch (const std::exception& error) {
    reply.send(Refusal(500, "{}", error.what()).response());
  }
}

}  // namespace nmt
