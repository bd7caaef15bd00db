// The targets for what translators hand over: their files, and their tools' requests.

#include "fuzz/inputs.h"
#include "fuzz/targets.h"
#include "segments/checks.h"
#include "serve/router.h"
#include "support/made_up_service.h"
#include "support/made_up_translations.h"

namespace nmt::fuzz {
namespace {

// What was whole must be whole afterwards, and what is filled must stay filled.
void fill_twice(const std::string& bytes, const Path& path, decltype(open_po_file)* open) {
  std::unique_ptr<BilingualFile> first;
  try {
    first = open(put(path, bytes), bytes.size() % 2 == 0 ? "ru" : "de");
  } catch (const UserError&) {
    return;
  }
  const std::string filled = filled_by(careless_model(bytes.size()), *first, bytes.size() % 3 > 0);
  if (first->damaged.count() > 0) return;
  const std::unique_ptr<BilingualFile> second = open(put(path, filled), "de");
  if (second->damaged.count() > 0 || second->translated < first->translated)
    throw std::logic_error("filling has damaged the file");
}

void run_xliff_job(const std::string& bytes, const Path& folder) {
  fill_twice(bytes, folder / "job.xlf", open_xliff_file);
}

std::vector<std::string> xliff_job_examples(const Path& /*folder*/) {
  return {
      R"(<xliff version="1.2"><file source-language="en"><body><trans-unit id="1" mq:status="NotStarted" m:confirmed="0">
  <source>a <g id="1">b %s
   c</g><bx rid="2"/>{1&gt;d&lt;1}<ex rid="2"/></source><target state="new"/></trans-unit><trans-unit><source>e</source>
  <seg-source><g id="3"><mrk mtype="seg" mid="1">e <ph>x</ph></mrk></g><mrk mtype="seg" mid="2">f</mrk></seg-source>
  <target><mrk mtype="seg" mid="1"/><mrk mtype="seg" mid="2">g</mrk></target><sdl:seg-defs><sdl:seg id="1"/></sdl:seg-defs></trans-unit></body></file></xliff>)",
      R"(<xliff version="2.0" srcLang="en"><file><unit><notes><note>n</note></notes><segment><source xml:space="preserve">a <pc id="1">b
<sc id="2" canReorder="no"/>c</pc> &lt;b&gt;d&lt;/b&gt;<ec startRef="2"/><cp hex="1"/></source></segment><ignorable><source> </source></ignorable></unit></file></xliff>)"};
}

void run_po_job(const std::string& bytes, const Path& folder) { fill_twice(bytes, folder / "job.pot", open_po_file); }

std::vector<std::string> po_job_examples(const Path& /*folder*/) {
  const std::string entries = R"(
#: a.c
#, c-format
#| msgid "earlier"
msgctxt "menu"
msgid "Save _As %s, %d\n"
"\tthen <b>this</b>"
msgstr ""

msgid "One file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#, java-format
msgid "&Done ''{0}''"
msgstr ""
)";
  const std::string header = "msgid \"\"\nmsgstr \"Content-Type: text/plain; charset=";
  return {header + "CHARSET\\n\"\n" + entries,
          header + "CP1251\\nLanguage: pl\\nPlural-Forms: nplurals=2; plural=n>1;\\n\"\n" + entries};
}

// Its lines are the target, the content type, and then the body.
void run_request(const std::string& bytes, const Path& /*folder*/) {
  const size_t first = std::min(bytes.find('\n'), bytes.size());
  const size_t second = std::min(bytes.find('\n', first + 1), bytes.size());
  const auto after = [&](size_t at, size_t end) { return at < end ? bytes.substr(at + 1, end - at - 1) : ""; };
  const ShoutingModel model;
  Scheduler scheduler;
  int answers = 0;
  const Reply reply{[&](const HttpResponse& response) {
    if (response.status >= 500) throw std::logic_error(response.body);
    ++answers;
  }};
  Router({&model}, Access(true, ""), scheduler)
      .handle({"POST",
               bytes.substr(0, first),
               {{"host", "localhost"}, {"content-type", after(first, second)}},
               after(second, bytes.size())},
              reply);
  scheduler.close();
  scheduler.run();
  if (answers != 1) throw std::logic_error("a request did not get one answer");
  check_translation(bytes.substr(0, first), bytes.substr(first));
}

std::vector<std::string> request_examples(const Path& /*folder*/) {
  const std::string json =
      R"({"q": ["a [X1X] <b>b</b><style>p</style><i translate=no>x</i>\nc 1,000.5", ""], "source": "auto", "target": "de-AT", "format": "html", "alternatives": 2})";
  const std::string tagged = "a+TAGPAIRSTART+b+TAGPAIREND++PLACEHOLDER+";
  const std::string part = "--B\r\nContent-Disposition: form-data; name=";
  return {"/models/loud/translate\napplication/json\n" + json,
          "/translate?source=en\n\nq=a+%C3%BC&q=b&target=de&api_key=",
          "/translate?source=en&target=de\nmultipart/form-data; boundary=B\n" + part + "\"q\"\r\n\r\na b\r\n--B--\r\n",
          "/MtRestService/TranslateJson?srcLangCode=eng&trgLangCode=ger&input=" + tagged,
          "/MtRestService/PreOrderBatch?srcLangCode=en\n\n[\"a\"]",
          "/languages"};
}

}  // namespace

std::map<std::string, Target> job_targets() {
  return {{"xliff_job", {run_xliff_job, xliff_job_examples}},
          {"po_job", {run_po_job, po_job_examples}},
          {"request", {run_request, request_examples}}};
}

}  // namespace nmt::fuzz
