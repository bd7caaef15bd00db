// Whatever comes from the server or the user goes into the page as textContent, never as markup.

const byId = (id) => document.getElementById(id);
let choices = [];
let latestRequest = 0;

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function showList(id, lines, withoutAny) {
  const shown = lines.length > 0 ? lines : [withoutAny];
  byId(id).replaceChildren(...shown.map((line) => element("li", {textContent: line, dir: "auto"})));
}

async function ask(path, fields) {
  const body = JSON.stringify({...fields, api_key: byId("key").value});
  const response = await fetch(path, {method: "POST", headers: {"Content-Type": "application/json"}, body});
  const answer = await response.json();
  if (response.status === 403) byId("key-row").hidden = false;
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function showingErrors(action) {
  return async () => {
    byId("error").textContent = "";
    try {
      await action();
    } catch (error) {
      byId("error").textContent = error instanceof TypeError ? "The server doesn't answer. Is it still running?" : error.message;
    }
  };
}

function settingRow(tool, setting, value) {
  const field = element("input", {value, readOnly: true, ariaLabel: `${tool}: ${setting}`});
  const copy = () => {
    field.select();
    document.execCommand("copy");  // navigator.clipboard needs HTTPS, except on localhost.
  };
  const cells = [tool, setting, field, element("button", {textContent: "Copy", onclick: copy})];
  return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
}

function showModel() {
  const {model} = choices[byId("pair").selectedIndex];
  const describe = (file) => `${file.kind}: ${file.size}${file.fault ? `. The changed file is not in use: ${file.fault}` : ""}`;
  showList("files", model.files.map(describe), "It has no glossary and no memory.");
  const port = location.port || "80";
  byId("settings").replaceChildren(
    settingRow("Trados, with OPUS-CAT's plug-in", "Address", location.hostname),
    settingRow("Trados, memoQ and OmegaT", "Port", port),
    settingRow("Trados", "Model tag", model.name),
    settingRow("OmegaT, with OPUS-CAT's plug-in", "URL", `http://${location.hostname}`),
    settingRow("Weblate, and other clients of LibreTranslate", "API URL", `${location.origin}/models/${encodeURIComponent(model.name)}/`));
}

async function loadModels() {
  const models = await ask("models", {});
  const unknown = [{source: "auto", target: "und"}];
  choices = models.flatMap((model) => (model.pairs.length > 0 ? model.pairs : unknown).map((pair) => ({model, ...pair})));
  const chosen = Math.max(0, byId("pair").selectedIndex);
  byId("pair").replaceChildren(...choices.map(({model, source, target}) =>
    element("option", {textContent: model.pairs.length > 0 ? `${model.name}: ${source} to ${target}` : model.name})));
  byId("pair").selectedIndex = chosen;
  showModel();
}

function showResult({translatedText, confidence, checks, alternatives, terms, match}) {
  byId("translation").textContent = translatedText;
  byId("confidence").textContent = confidence.toFixed(2);
  showList("checks", checks.map((check) => check.message), "All are passed.");
  showList("alternatives", alternatives, "None.");
  showList("terms", terms.map((term) => `${term.source}: ${term.translation}${term.used ? "" : " (missing)"}`), "None.");
  showList("match", match ? [`${Math.round(100 * match.closeness)}%: ${match.source}`, match.translation] : [], "None.");
  byId("result").hidden = false;
}

async function translate() {
  const request = ++latestRequest;
  await loadModels();
  const {model, source, target} = choices[byId("pair").selectedIndex];
  const answer = await ask("translate", {q: byId("source").value, source, target, model: model.name, alternatives: 3});
  if (request === latestRequest) showResult(answer);
}

byId("translate").onclick = showingErrors(translate);
byId("source").onkeydown = (event) => {
  if (event.key === "Enter" && event.ctrlKey) byId("translate").click();
};
byId("pair").onchange = showModel;
byId("key").onchange = showingErrors(loadModels);
showingErrors(loadModels)();
