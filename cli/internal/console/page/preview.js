// The editor's right half: samples, and what the rules do with each.
import { sleep, tap } from "./api.js";
import { button, empty, fill, h, labelled, notice, prose, update } from "./dom.js";
import { difference, fields, isJSON, visible } from "./json.js";
import { upstream } from "./node.js";

const TAKEN = 5;
const PATIENCE_MS = 15000;

function story({ before, steps, after }) {
  let last = before;
  const acted = (steps ?? []).map(({ rule, outcome, event }) => {
    const change = event && difference(last, event);
    last = event || last;
    const level = /^(dropped|failed)/.test(outcome) ? "bad" : /^(condition|skipped|changed nothing$|kept)/.test(outcome) ? "idle" : "good";
    return h("li." + level, h("b", rule), ": ", visible(outcome), change);
  });
  return h("article.story",
    h("div.end", h("span.tag", "in"), fields(before)), h("ol", acted),
    h("div.end.after", after ? [h("span.tag.good", "out"), fields(after)] : [h("span.tag.bad", "out"), h("span.hint", "nothing")]));
}

/** Returns the panel. It calls changed when its samples have. */
export function previewPanel(changed) {
  let view, taking, live = [];
  const kept = new Map(); // samples by pipeline
  const edited = () => {
    kept.set(view.name, [samples.value, live]);
    changed();
  };
  const typed = (event) => {
    stop();
    // Live events that are edited stay events, but what takes their place is read as the input reads it.
    const replaced = event.inputType === "insertFromPaste" || !samples.value.includes('{"');
    if (replaced && !live.some((line) => samples.value.includes(line))) live = [];
    edited();
  };
  const samples = h("textarea.code", { name: "samples", rows: 5, wrap: "off", spellcheck: "false", "aria-label": "Samples", placeholder: "Paste log lines or JSON events here, one on each line", oninput: typed });
  const parser = h("input.code", { name: "parser", placeholder: "json, text", size: 12, oninput: changed });
  const input = h("select", { name: "input", oninput: () => {
    showParser();
    changed();
  } });
  const inputControl = labelled("Input", input, ".inline");
  const showParser = () => (parser.placeholder = view.inputs?.[input.selectedIndex]?.parser || "json, text");
  const take = button(".take", "Take live events", () => (taking ? stop() : takeLive()));
  const [state, stories] = [h("p.hint", { role: "status" }), h("div.stories")];

  function stop(why = "") {
    taking?.abort();
    taking = null;
    take.textContent = "Take live events";
    state.textContent = why;
  }

  function takeLive() {
    const sources = upstream(view);
    if (!sources.length) return stop("No input or route of the running node leads straight here.");
    const { signal } = (taking = new AbortController());
    const taken = [];
    const done = () => signal.aborted || stop(taken.length ? `From ${sources.join(", ")}, with the saved redact rules already applied.` : "No event came by.");
    take.textContent = "Stop";
    state.textContent = `Waiting for events from ${sources.join(", ")}…`;
    for (const name of sources) {
      tap({ name }, signal, ({ events, error }) => {
        if (signal.aborted) return;
        if (error) stop(error);
        if (!events) return;
        taken.push(...events.filter(isJSON));
        live = taken.slice(0, TAKEN);
        samples.value = live.join("\n");
        edited();
        if (taken.length >= TAKEN) done();
      });
    }
    sleep(PATIENCE_MS).then(done);
  }

  return {
    element: h("div.preview", h("div.toolbar", h("h2.wide", "Try them"), inputControl, labelled("Parser", parser, ".inline"), take), samples, state, stories),
    stop,
    request: () => ({ samples: samples.value, input: input.value, live: live.length > 0, parser: parser.value.split(/[\s,]+/).filter(Boolean) }),
    open(shown, isAnother) {
      view = shown;
      update(input, view.inputs?.map(({ name }) => h("option", name)));
      inputControl.hidden = !view.inputs;
      showParser();
      if (!isAnother) return;
      stop();
      [samples.value, live] = kept.get(view.name) ?? ["", []];
      fill(stories);
      if (!samples.value && upstream(view).length) takeLive();
    },
    show({ stories: all, problems }) {
      const elsewhere = (problems ?? []).filter((problem) => !problem.rule);
      update(stories, elsewhere.map((problem) => notice("bad", prose(problem.text))),
        all?.map(story) ?? (problems ? empty("Nothing to show", "The rules run once their mistakes are mended.") : empty("No samples", "Paste some above, or take live events, to see what each rule does.")));
    },
  };
}
