// Live events of one input, step, route or output.
import { writeAddress } from "./address.js";
import { tap } from "./api.js";
import { button, empty, fill, h, labelled, link, notice, prose, update } from "./dom.js";
import { fields } from "./json.js";
import { node, onStatus } from "./node.js";

const KEPT = 300;

export function live(root) {
  let name = "", paused = false, watching;
  const source = h("select", { name: "source", onchange: () => (location.hash = link("live", source.value)) });
  const query = h("input.code", { name: "query", type: "search", placeholder: "status:>=500 AND NOT path:/health*", spellcheck: "false", oninput: remember });
  const pause = button("", "Pause", () => watch(!paused));
  const [state, problem, list] = [h("p.hint"), h("div"), h("div.events")];
  const submit = (event) => {
    event.preventDefault();
    fill(list);
    watch(false);
  };
  root.append(
    h("form.toolbar", { onsubmit: submit }, labelled("Events that leave", source), labelled("Matching", query, ".wide"),
      h("button.primary", "Watch"), pause, button("", "Clear", () => fill(list))),
    problem, state, list, empty("No events yet", "They appear here as they pass, newest first, with redact rules applied."));

  function remember() {
    if (!root.hidden) writeAddress(["live", name], { query: query.value });
  }

  function take({ events = [], gap, error, retry }) {
    fill(problem, error && notice(retry ? "warn" : "bad", retry ? "Waiting for the node." : prose(error)));
    if (gap) state.textContent = "A sample: more events pass than are shown.";
    const time = new Date().toLocaleTimeString("sv");
    list.prepend(...events.map((event) => h("div.line", h("time", time), fields(event))).reverse());
    while (list.children.length > KEPT) list.lastChild.remove();
  }

  function watch(pauses) {
    watching?.abort();
    paused = pauses;
    pause.textContent = paused ? "Resume" : "Pause";
    state.textContent = paused ? "Paused." : "";
    if (name && !paused && !root.hidden) tap({ name, query: query.value }, (watching = new AbortController()).signal, take);
  }

  function listSources() {
    if (!node.status) return;
    const groups = { Inputs: node.status.inputs, Steps: node.status.steps, Routes: node.status.routes, Outputs: node.status.outputs };
    update(source, Object.entries(groups).map(([label, parts]) => parts.length > 0 && h("optgroup", { label }, parts.map((part) => h("option", part.name)))));
    if (!name && source.value) {
      name = source.value;
      watch(paused);
    }
    if (source.value !== name) source.value = name;
  }

  onStatus(listSources);
  return {
    show([wanted], parameters) {
      if (wanted && wanted !== name) fill(list);
      name = wanted || name;
      query.value = parameters.query ?? query.value;
      listSources();
      remember();
      watch(false);
    },
    hide: () => watching?.abort(),
  };
}
