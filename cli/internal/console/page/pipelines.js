// The pipeline editor.
import { call } from "./api.js";
import { button, count, empty, fill, h, link, notice, prose, update } from "./dom.js";
import { ruleForm, summary } from "./form.js";
import { members, object, plain } from "./json.js";
import { named, node, onStatus } from "./node.js";
import { previewPanel } from "./preview.js";

const NEW = -1;
const CONFLICT = 409;
const TYPING_MS = 150;

const newDraft = (view) => ({ ...view, saved: view.rules, rules: view.rules.map((json, origin) => ({ origin, options: members(json) })) });

const isUntouched = (draft, rule) => object(rule.options) === object(members(draft.saved[rule.origin] ?? "{}"));

const isDirty = (draft) => draft.rules.length !== draft.saved.length || draft.rules.some((rule, i) => rule.origin !== i || !isUntouched(draft, rule));

const request = ({ name, version, rules }) => ({ pipeline: name, version, rules: rules.map(({ origin, options }) => ({ origin, json: object(options) })) });

export function pipelines(root) {
  let drafts = new Map(), forms = [], draft, opened, problems = [], timer, previewing, saving = false;
  const preview = previewPanel(schedulePreview);
  const [tabs, state, outcome, list] = [h("nav.pills.wide"), h("span.hint"), h("div", { role: "status" }), h("ol.rules")];
  const [order, body] = [h("p.hint"), h("div")];
  const discard = button(".discard", "Discard", () => load(draft.name, true));
  const apply = button(".primary.save", "Save and apply", save);
  const adder = h("select.add", { "aria-label": "Add a rule", onchange: add });
  const editor = h("div.editor", h("div", h("div.toolbar", h("h2", "Rules"), order), list, adder), preview.element);
  root.append(h("div.toolbar", tabs, state, discard, apply), outcome, body);

  // Loads the file again. A draft with changes survives, unless it is dropped or its own rules changed.
  async function load(name, drop = false) {
    fill(outcome);
    try {
      const reply = await call("pipelines");
      forms = reply.forms;
      adopt(reply.pipelines, drop && name);
      const previous = draft?.name;
      draft = drafts.get(name) ?? drafts.values().next().value;
      if (!draft) fill(body, empty("The file has no pipelines", "Add ", h("code", "[pipelines.NAME]"), " to it, and name that in a route."));
      else if (draft.error) fill(body, notice("bad", prose(draft.error)));
      else {
        fill(adder, h("option", { value: "" }, "+ Add a rule"), forms.map((form) => h("option", { value: form.type }, `${form.type}: ${form.help}`)));
        order.textContent = draft.match_all ? "Every rule runs, from the top." : "From the top; the first matching condition wins, but redact always runs.";
        if (!editor.isConnected) fill(body, editor);
        if (previous !== draft.name) preview.open(draft.name);
        rebuild();
      }
    } catch (error) {
      fail(error);
    }
    refresh();
  }

  function adopt(views, dropped) {
    drafts = new Map(views.map((view) => {
      const old = drafts.get(view.name);
      if (!old || !isDirty(old) || view.name === dropped) return [view.name, newDraft(view)];
      if (old.saved.join() === view.rules.join()) old.version = view.version;
      return [view.name, old];
    }));
  }

  function fail(error) {
    if (error.status !== CONFLICT) return fill(outcome, notice("bad", prose(error.message)));
    if (outcome.querySelector(".conflict")) return;
    fill(outcome, notice("bad.conflict", h("span.wide", "The file has changed since these rules were loaded. They cannot be saved over it."), button(".reload", "Load it again", reload)));
  }

  async function reload() {
    const { name, version } = draft;
    await load(name);
    if (draft?.version === version) fill(outcome, notice("bad.conflict", "These very rules were changed in the file. Discard yours to see them."));
    else if (draft && isDirty(draft)) fill(outcome, notice("good", "The change was elsewhere in the file. Your changes are kept, and can be saved now."));
  }

  function add() {
    draft.rules.push((opened = { origin: NEW, options: new Map([["type", JSON.stringify(adder.value)]]) }));
    adder.value = "";
    rebuild();
    list.querySelector(".form :is(input, textarea, select)").focus();
  }

  function card(rule, i) {
    const act = (selector, label, title, change, disabled = false) => button(".icon" + selector, label, () => {
      change(draft.rules);
      fill(outcome);
      rebuild();
      rule.card.querySelector(selector).focus();
    }, { title, "aria-label": title, disabled });
    const move = (by) => (rules) => rules.splice(i + by, 0, ...rules.splice(i, 1));
    const toggle = button(".heading", "", () => {
      opened = opened === rule ? null : rule;
      rebuild();
      rule.card.querySelector(".heading").focus();
    }, { "aria-expanded": String(opened === rule) });
    const declared = forms.find((form) => JSON.stringify(form.type) === rule.options.get("type"));
    rule.card = h("li.rule",
      h("div.top", toggle, act(".up", "↑", "Move up", move(-1), i === 0), act(".down", "↓", "Move down", move(1), i === draft.rules.length - 1),
        act(".remove", "✕", "Remove", (rules) => rules.splice(i, 1))),
      h("div.problems"),
      opened === rule && ruleForm(declared, rule.options, () => {
        fill(outcome);
        refresh();
        schedulePreview();
      }, forms));
    return rule.card;
  }

  // For a change in which rules there are, or which is open.
  function rebuild() {
    problems = [];
    fill(list, draft.rules.map(card));
    refresh();
    schedulePreview();
  }

  // For any other change. It leaves the form alone, which may be in use.
  function refresh() {
    update(tabs, [...drafts.values()].map((d) => h("a", { href: link("pipelines", d.name), "aria-current": d === draft && "page" }, d.name, isDirty(d) && " •")));
    const dirty = Boolean(draft) && isDirty(draft);
    discard.disabled = apply.disabled = !dirty || saving;
    state.textContent = !draft || draft.error ? "" : dirty ? `Changes not saved to ${draft.file}` : `As in ${draft.file}`;
    const running = node.running && named(node.status.steps, draft?.name)?.rules;
    draft?.rules.forEach((rule, i) => {
      if (!rule.card) return;
      const [type, name] = ["type", "name"].map((key) => plain(rule.options.get(key) ?? '""'));
      const untouched = isUntouched(draft, rule);
      const counts = untouched && running?.length === draft.saved.length && running[rule.origin];
      const tally = ["matched", "changed", "dropped", "moved", "failed"].filter((key) => counts?.[key]).map((key) => `${count(counts[key])} ${key}`);
      update(rule.card.querySelector(".heading"),
        h("span.number", String(i + 1)), h("b", type), name && h("span.name", name),
        !untouched && h("span.tag.warn", rule.origin === NEW ? "new" : "edited"), h("span.tally", tally.join(" · ")), h("span.event", summary(rule.options)));
      update(rule.card.querySelector(".problems"), problems.filter((problem) => problem.rule === i + 1).map((problem) => h("p", prose(problem.text))));
    });
  }

  function schedulePreview() {
    clearTimeout(timer);
    previewing?.abort();
    const { signal } = (previewing = new AbortController());
    timer = setTimeout(async () => {
      try {
        const reply = await call("preview", { ...request(draft), ...preview.request() }, signal);
        problems = reply.problems ?? [];
        preview.show(reply);
        refresh();
      } catch (error) {
        if (!signal.aborted && !saving) fail(error);
      }
    }, TYPING_MS);
  }

  async function save() {
    const { name } = draft;
    root.inert = saving = true;
    refresh();
    try {
      const { saved, applied, problems: found } = await call("save", request(draft));
      if (!saved) {
        fill(outcome, notice("bad", h("div", h("strong", "Nothing was saved."), found.map(({ rule, text }) => h("p", rule > 0 && `Rule ${rule}: `, prose(text))))));
      } else {
        await load(name, true);
        const elsewhere = applied && !named(node.status?.steps ?? [], name);
        const effect = elsewhere ? "This node does not run the pipeline." : applied ? "The node now runs these rules." : "No running node answered; a node uses them when it starts or reloads.";
        fill(outcome, notice("good", `Saved to ${saved.file}. ${effect}`));
      }
    } catch (error) {
      fail(error);
    }
    root.inert = saving = false;
    refresh();
  }

  onStatus(() => root.hidden || refresh());
  addEventListener("beforeunload", (event) => [...drafts.values()].some(isDirty) && event.preventDefault());
  return { show: ([name = draft?.name]) => load(name), hide: () => preview.stop() };
}
