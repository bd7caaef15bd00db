#include "config/model_file.h"

#include <fmt/ranges.h>

#include <set>

#include "base/error.h"
#include "config/transformer_arguments.h"
#include "io/line_reader.h"
#include "spec/model_spec.h"

namespace nmt {
namespace {

using python::Scope;
using python::Statement;
using python::Value;
using python::Word;
using python::Words;

bool does_nothing(const Statement& statement) {
  return statement.starts_with("pass") || statement.starts_with("import") || statement.starts_with("from") ||
         std::ranges::all_of(statement.words, [](const Word& word) { return word.kind == Word::Kind::kText; });
}

bool is_assignment(const Statement& statement) {
  return statement.words.size() > 2 && statement.words[0].kind == Word::Kind::kName && statement.words[1].is("=");
}

// Of `def NAME(...)` or `class NAME(...)`, what stands in the brackets.
std::vector<Words> parameters_of(const Statement& definition) {
  const Words head = python::split_at(definition.words, "->").front();
  return head.size() > 4 && head.back().is(")") ? python::split_at(head.subspan(3, head.size() - 4), ",")
                                                : std::vector<Words>();
}

// Follows the name `model` to the call that builds a Transformer.
class ModelReader {
 public:
  ModelReader(std::string_view source, std::string origin)
      : origin_(std::move(origin)), statements_(python::parse_statements(source, origin_)) {}

  ModelFile read() && {
    for (const Statement& statement : statements_) take_top_level(statement);
    if (!globals_.contains("model") && !definitions_.contains("model"))
      throw UserError("{} defines no `model`. End it with a line such as: model = MyTransformer", origin_);
    build(globals_.contains("model") ? globals_.at("model") : Value{.kind = Value::Kind::kName, .name = "model"}, 0);
    if (faults_.empty()) return std::move(file_);
    std::string understood = fmt::format("--model_type {}, with this in the configuration:\nmodel:", file_.model_type);
    for (const auto& [key, value] : file_.model.items()) understood += fmt::format("\n  {}: {}", key, dump_json(value));
    throw UserError(
        "{} is read as data and never run, and it has more than a Transformer's sizes:\n- {}\nWhat was understood is "
        "{}",
        origin_, fmt::join(faults_, "\n- "), file_.model.empty() ? "--model_type " + file_.model_type : understood);
  }

 private:
  static constexpr int kMostCalls = 20;

  void refuse(int line, const std::string& reason) {
    constexpr size_t kMostFaults = 20;
    if (faults_.size() < kMostFaults) faults_.push_back(fmt::format("line {}: {}", line, reason));
  }

  void take_top_level(const Statement& statement) {
    const Words words = statement.words;
    const bool registers =
        statement.starts_with("@") && std::ranges::count(words, "register_model_in_catalog", &Word::text) > 0;
    const bool is_for_a_script = statement.starts_with("if") && words.size() > 1 && words[1].is("__name__");
    if (statement.starts_with("import") || statement.starts_with("from")) return take_import(words);
    if (registers || is_for_a_script || does_nothing(statement)) return;
    if ((statement.starts_with("class") || statement.starts_with("def")) && words.size() > 1) {
      definitions_[words[1].text] = statement;
    } else if (is_assignment(statement) && words.size() > 4 && words[2].is("lambda") && words[3].is(":")) {
      Statement returned{{words.begin() + 3, words.end()}};
      returned.words.front().text = "return";
      definitions_[words[0].text] = {{words[2]}, {returned}};
    } else if (is_assignment(statement)) {
      globals_[words[0].text] = python::evaluate(words.subspan(2), globals_);
    } else {
      refuse(statement.line(), "this is neither an import, a constant nor a definition");
    }
  }

  // A Transformer from another module may be anything.
  void take_import(Words words) {
    const bool is_known = words.size() > 1 && (words[1].is("opennmt") || words[1].is("tensorflow"));
    for (const Word& word : words.subspan(1)) {
      if (is_known) foreign_.erase(word.text);
      if (!is_known && !word.is("opennmt")) foreign_.insert(word.text);
    }
  }

  // `callee` is a call, or a name that is called without arguments.
  void build(const Value& callee, int depth) {
    const std::string first_name = callee.name.substr(0, callee.name.find('.'));
    if (depth > kMostCalls || callee.name.empty()) return refuse(callee.line, "this doesn't build a Transformer");
    if (const auto own = definitions_.find(callee.name); own != definitions_.end())
      return own->second.starts_with("class") ? build_class(own->second, callee, depth)
                                              : call(own->second, callee, {}, depth);
    if (foreign_.contains(first_name)) return refuse(callee.line, callee.name + " comes from another file");
    if (callee.last_name() == "Transformer") {
      file_.model =
          model_keys_of_transformer(callee, [&](int line, const std::string& reason) { refuse(line, reason); });
      return;
    }
    take_catalog_model(callee);
  }

  void take_catalog_model(const Value& callee) {
    const bool is_by_text = callee.last_name() == "get_model_from_catalog" && callee.arguments.size() == 1 &&
                            callee.arguments[0].data.is_string();
    const std::string name = is_by_text ? callee.arguments[0].data.get<std::string>() : std::string(callee.last_name());
    try {
      model_preset(name);
    } catch (const UserError&) {
      return refuse(callee.line, name + " is not a Transformer that translates");
    }
    file_.model_type = name;
    for (size_t i = 0; i < callee.arguments.size() && !is_by_text; ++i) {
      const bool is_rate = callee.keywords[i].ends_with("dropout") && callee.arguments[i].data.is_number();
      if (is_rate) file_.model[callee.keywords[i]] = callee.arguments[i].data;
      if (!is_rate) refuse(callee.arguments[i].line, name + " takes no such argument");
    }
  }

  void build_class(const Statement& definition, const Value& callee, int depth) {
    const std::vector<Words> bases = parameters_of(definition);
    if (bases.size() != 1) return refuse(definition.line(), "this class must derive from one Transformer");
    Value base = python::evaluate(bases.front(), globals_);
    std::map<std::string, const Statement*> methods;
    for (const Statement& member : definition.body) {
      const std::string name = member.starts_with("def") && member.words.size() > 1 ? member.words[1].text : "";
      if (name == "__init__" || name == "auto_config") {
        methods[name] = &member;
      } else if (!does_nothing(member)) {
        refuse(member.line(), "a model may only have __init__ and auto_config");
      }
    }
    if (methods.contains("__init__")) {
      call(*methods["__init__"], callee, base.name, depth);
    } else {
      base.keywords = callee.keywords;
      base.arguments = callee.arguments;
      build(base, depth + 1);
    }
    if (methods.contains("auto_config")) take_recipe(*methods["auto_config"]);
  }

  Scope bind_arguments(const Statement& function, const Value& callee) {
    Scope scope = globals_;
    std::vector<std::string> names;
    for (const Words parameter : parameters_of(function)) {
      if (parameter.empty() || parameter[0].is("self") || parameter[0].kind != Word::Kind::kName) continue;
      const std::vector<Words> parts = python::split_at(parameter, "=");
      scope[names.emplace_back(parameter[0].text)] = parts.size() == 2 ? python::evaluate(parts[1], globals_) : Value();
    }
    for (size_t i = 0; i < callee.arguments.size(); ++i) {
      const std::string& name = callee.keywords[i].empty() && i < names.size() ? names[i] : callee.keywords[i];
      if (std::ranges::count(names, name) == 0)
        refuse(callee.arguments[i].line, "this argument has no parameter of its own");
      scope[name] = callee.arguments[i];
    }
    return scope;
  }

  // The one statement of `function` that is no assignment. Unknown, and refused, if it has several.
  Value last_value(const Statement& function, Scope scope) {
    std::optional<Value> last;
    for (const Statement& statement : function.body) {
      const Words words = statement.words;
      if (does_nothing(statement)) continue;
      if (is_assignment(statement) && !last) {
        scope[words[0].text] = python::evaluate(words.subspan(2), scope);
        continue;
      }
      const Value value = python::evaluate(words.subspan(statement.starts_with("return") ? 1 : 0), scope);
      if (!last && value.kind == Value::Kind::kCall &&
          (statement.starts_with("return") || value.name == "super.__init__")) {
        last = value;
      } else {
        refuse(statement.line(), "only running the file would tell what this does");
      }
    }
    return last.value_or(Value{.line = function.line()});
  }

  // `base` is that of a constructor's class.
  void call(const Statement& function, const Value& callee, const std::string& base, int depth) {
    Value result = last_value(function, bind_arguments(function, callee));
    if (result.name == "super.__init__") result.name = base;
    build(result, depth + 1);
  }

  void take_recipe(const Statement& method) {
    const Value merged = last_value(method, globals_);
    const bool is_data = merged.last_name().starts_with("merge_") && merged.arguments.size() == 2 &&
                         merged.arguments[0].name == "super.auto_config" && merged.arguments[1].data.is_object();
    if (is_data) file_.recipes.push_back(merged.arguments[1].data);
    if (!is_data) refuse(method.line(), "auto_config may only merge plain settings into those of its base");
  }

  std::string origin_;
  std::vector<Statement> statements_;
  std::map<std::string, Statement> definitions_;
  Scope globals_;
  std::set<std::string> foreign_;  // Names that other modules give.
  ModelFile file_;
  std::vector<std::string> faults_;
};

}  // namespace

ModelFile read_model_file(const Path& path) {
  const std::vector<std::string> lines = read_text_lines(path, python::kMostSourceBytes, LineReader::Content::kOther);
  return ModelReader(fmt::format("{}\n", fmt::join(lines, "\n")), fmt::format("'{}'", path.string())).read();
}

}  // namespace nmt
