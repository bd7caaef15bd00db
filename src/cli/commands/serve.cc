#include <future>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/stop_signal.h"
#include "cli/commands/commands.h"
#include "cli/commands/trained_model.h"
#include "cli/commands/watched_files.h"
#include "eval/notice_log.h"
#include "serve/http_server.h"
#include "serve/router.h"

namespace nmt {
namespace {

constexpr int64_t kUsualPort = 8500;  // OPUS-CAT's.
constexpr auto kTimeBetweenLooksAtFiles = std::chrono::milliseconds(250);

class ModelInService : public ServedModel {
 public:
  ModelInService(std::string name, Config config, const RunOptions& options)
      : name_(std::move(name)),
        config_(std::move(config)),
        trained_(config_, options),
        directions_(trained_.usage(), config_.translate, usual_options()),
        files_(config_, trained_.model.description(), options_of_files()),
        batching_{trained_.batch_for(config_.infer, directions_.usual()), log_split} {
    NoticeLog(trained_.usage(), "infer.", "-")
        .warn_of_input(trained_.model.input_check().check_prefixes(directions_.usual().prefixes));
    if (directions_.pairs().empty()) {
      log::warning(
          "the languages of {} are unknown, so it takes any request, and a tool that asks for them won't offer it. Set "
          "data.source_language and data.target_language.",
          name_);
    } else {
      log::info("Model:       {}, for {}", name_, directions_.describe());
    }
    for (const std::string& kind :
         directions_.pairs().size() > 1 ? config_.infer.files_in_use() : std::vector<std::string>())
      log::info("Note: its {} is only for {} to {}.", kind, directions_.pairs().front().first,
                directions_.pairs().front().second);
  }

  const std::string& name() const override { return name_; }
  const ModelDirections& directions() const override { return directions_; }
  const Masker& masker() const override { return trained_.model.description().pipeline.masker; }
  bool has_exact_match(const std::string& line) const override { return files_.current().has_exact_match(line); }
  Json describe_files() const override { return files_.describe(); }
  void refresh_files() { files_.refresh(); }

  std::vector<LineAnswer> translate(std::span<const Line> lines, const TranslateOptions& options,
                                    bool with_client_words) const override {
    std::vector<Example> examples;
    for (const auto& [number, text] : lines) examples.push_back({number, std::string(text)});
    try {
      std::vector<LineAnswer> answers;
      for (const TranslatedLine& line :
           trained_.model.translate(examples, options, batching_, with_client_words ? files_.current() : ClientWords()))
        answers.push_back(line.answer());
      return answers;
    } catch (const std::exception& error) {
      const bool is_explained =
          dynamic_cast<const UserError*>(&error) != nullptr || dynamic_cast<const RunError*>(&error) != nullptr;
      if (trained_.device.gpu() && !is_explained) throw;  // Its memory can no longer be trusted.
      const Ending ending = ending_of(error);
      throw Refusal(ending.status == 2 ? 400 : 500, "{}", ending.message);
    }
  }

 private:
  TranslateOptions usual_options() const {
    TranslateOptions options = options_to_translate(config_, trained_.usage());
    options.wants_assessments = true;
    return options;
  }

  const TranslateOptions& options_of_files() const {
    const std::vector<std::string> kinds = config_.infer.files_in_use();
    if (kinds.empty() || directions_.has_usual_pair()) return directions_.usual();
    const auto& [source, target] = directions_.pairs().front();
    throw UserError(
        "{} translates {}, and a {} is for one pair. Say which, as in: --set data.source_language={} "
        "data.target_language={}",
        name_, directions_.describe(), kinds.front(), source, target);
  }

  std::string name_;
  Config config_;
  TrainedModel trained_;
  ModelDirections directions_;
  WatchedFiles files_;
  Batching batching_;
};

// init calls every configuration config.yml, and every model directory run, so those take their folder's name.
std::string name_after(const Path& path) {
  Path whole = absolute(path).lexically_normal();
  const auto says_nothing = [](const std::string& name) {
    return name.empty() || name == "config" || name == "run" || name.starts_with("ckpt-");
  };
  while (says_nothing(whole.stem()) && whole.has_relative_path()) whole = whole.parent_path();
  return whole.has_relative_path() ? (is_directory(whole) ? whole.filename() : whole.stem()).string() : "model";
}

using ModelsInService = std::vector<std::unique_ptr<ModelInService>>;

ModelsInService load_models(const Arguments& given) {
  ModelsInService models;
  for (const Path& file : given.paths("models")) {
    Arguments own = given;
    own.sources.files.push_back(file);
    const std::string name = name_after(file);
    if (std::ranges::any_of(models, [&](const auto& other) { return other->name() == name; }))
      throw UserError("two of --models would be called '{}'. Rename '{}'.", name, file.string());
    models.push_back(std::make_unique<ModelInService>(name, load_config_to_translate(own), given.run));
  }
  if (!models.empty()) return models;
  Config config = load_config_to_translate(given);
  const Path& folder = given.run.checkpoint_path.empty() ? config.model_dir : given.run.checkpoint_path;
  const std::string name = name_after(given.sources.files.empty() ? folder : given.sources.files.front());
  models.push_back(std::make_unique<ModelInService>(name, std::move(config), given.run));
  return models;
}

// The models stay on the thread that loaded them. The network and the files each have one of their own.
void run_server(const Arguments& given, int port) {
  HttpServer server(given.text("host").value_or("127.0.0.1"), port);
  const char* const key = std::getenv("NMT_TRAIN_API_KEY");
  const Access access(server.is_on_loopback(), key != nullptr ? key : "");
  const ModelsInService models = load_models(given);
  std::vector<const ServedModel*> served;
  for (const auto& model : models) served.push_back(model.get());
  Scheduler scheduler;
  const Router router(served, access, scheduler);
  const StopSignal stop_signal;
  log::write("", fmt::format("Listening:   {}{}. Open that in a browser, or press Ctrl+C to stop.", server.url(),
                             access.has_key() ? ", with the key in NMT_TRAIN_API_KEY" : ""));
  const std::jthread watcher([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(kTimeBetweenLooksAtFiles)) {
      for (const auto& model : models) model->refresh_files();
    }
  });
  std::future<void> network = std::async(std::launch::async, [&] {
    const std::unique_ptr<Scheduler, void (*)(Scheduler*)> closer(&scheduler, [](Scheduler* each) { each->close(); });
    server.run([&](const HttpRequest& request, const Reply& reply) { router.handle(request, reply); },
               [] { return StopSignal::received() != 0; });
  });
  try {
    scheduler.run();
  } catch (...) {
    server.abort();
    throw;
  }
  network.get();
  log::info("Stopped, since {}. Every request was answered.", StopSignal::describe(StopSignal::received()));
}

}  // namespace

Command serve_command() {
  const auto prepare = [](Arguments& given) -> Action {
    for (const char* option : {"checkpoint_path", "ensemble", "model_dir", "glossary", "translation_memory"}) {
      if (given.has("models") && given.has(option))
        throw UserError(
            "--{} is for one model. With --models, each configuration names its own model_dir, infer.glossary and "
            "infer.translation_memory.",
            option);
    }
    return [given, port = static_cast<int>(given.count("port", kUsualPort, 0, UINT16_MAX))] {
      run_server(given, port);
      return 0;
    };
  };
  return {"serve",
          "Translate for Trados, memoQ, OmegaT, Weblate and a browser",
          "--config my.yml serve",
          {option::number("port", "The port to listen on (default: 8500); 0 takes any that is free"),
           option::text("host", "ADDRESS",
                        "The address to listen on (default: 127.0.0.1); any other needs a key in NMT_TRAIN_API_KEY"),
           option::list("models", "FILE...", "A configuration for each of several models"), option::glossary(),
           option::translation_memory(), option::ensemble()},
          prepare};
}

}  // namespace nmt
