// The pipeline editor.
import { writeAddress } from "./address.js";
import { call } from "./api.js";
import { countersOf } from "./counters.js";
import { button, count, empty, fill, h, link, notice, prose, singleClick, update } from "./dom.js";
import { NEW, isBehind, isDirty, isUntouched, keyOf, merged, newDraft, reconcile, record, request, reset, sameRules, undo } from "./drafts.js";
import { ruleAdder, ruleForm, summary } from "./form.js";
import { plain } from "./json.js";
import { named, node, onStatus, refresh as refreshStatus } from "./node.js";
import { previewPanel } from "./preview.js";

const CONFLICT = 409;
const TYPING_MS = 150;
const SAVE_TIMEOUT_MS = 60000; // longer than the console itself waits for the node

function savedNotice({ saved, applied, unresponsive }) {
  const say = (level, effect) => notice(level, `Saved to ${saved.file}. ${effect}`);
  if (unresponsive) return say("warn", "The node did not answer in time, so it may still run the old rules.");
  if (!applied) return say("good", "No running node answered; a node uses them when it starts or reloads.");
  return say("good", named(node.status?.steps ?? [], saved.name) ? "The node now runs these rules." : "This node does not run the pipeline.");
}

export function pipelines(root) {
  let drafts = new Map(), forms = [], draft, opened, problems = [], timer, previewing, savingSince = 0, revision, loads = 0, unreadable = "";
  const preview = previewPanel(schedulePreview);
  const [tabs, state, list] = [h("nav.pills.wide"), h("span.hint"), h("ol.rules")];
  const [outcome, standing] = [h("div", { role: "status" }), h("div", { role: "status" })];
  const [routes, order, adder, body] = [h("nav.routes"), h("p.hint"), h("div.add"), h("div")];
  const back = button(".undo", "Undo", () => {
    undo(draft);
    fill(outcome);
    rebuild();
  });
  const discard = button(".discard", "Discard", () => change(() => reset(draft)));
  const apply = button(".primary.save", "Save and apply", save);
  const editor = h("div.editor", h("div", h("div.toolbar", h("h2", "Rules"), order), list, adder), preview.element);
  // The notices stay in view with the button that they answer.
  root.append(h("div.pinned", h("div.toolbar", tabs, state, back, discard, apply), h("div.notices", outcome, standing)), routes, body);

  // Loads the file again and shows the draft with this key, or else the one that is shown.
  async function load(key) {
    const turn = ++loads;
    const [previous, rules, before] = [draft, draft?.rules, draft?.view];
    try {
      const reply = await call("pipelines");
      if (turn !== loads) return;
      if (!forms.length) fill(adder, ruleAdder(reply.forms, add));
      [forms, revision, unreadable] = [reply.forms, reply.revision, ""];
      drafts = reconcile(drafts, [...reply.pipelines, ...reply.proposed].map((view) => ({ ...view, revision })));
      draft = drafts.get(key) ?? [...drafts.values()].find((d) => d === previous) ?? drafts.values().next().value;
    } catch (error) {
      unreadable = error.message;
      return refresh();
    }
    if (!draft) fill(body, empty("The file has no routes", "Add ", h("code", "[routes.NAME]"), " to it, and rules can be added here."));
    else if (draft.view.error) fill(body, notice("bad", prose(draft.view.error)));
    else {
      if (!editor.isConnected) fill(body, editor);
      preview.open(draft.view, draft !== previous);
      if (draft !== previous || draft.rules !== rules || !list.hasChildNodes()) rebuild();
      else schedulePreview();
    }
    if (draft && !root.hidden) writeAddress(["pipelines", keyOf(draft.view)]);
    if (before && !savingSince && (draft === previous ? draft.view.version !== before.version : !key)) tellOfChange(draft === previous && before);
    refresh();
  }

  function tellOfChange(before) {
    if (!draft || draft.gone || isBehind(draft)) fill(outcome); // the standing notice says more
    else if (isDirty(draft) && before) fill(outcome, notice("warn", "The file has changed on disk. Your changes are kept, and can be saved."));
    else if (!before || !sameRules(before.rules, draft.view.rules)) fill(outcome, notice("warn", "The file has changed on disk. These are its rules now."));
  }

  // Makes a change in which rules there are, so that it can be undone.
  function change(edit) {
    edit(draft.rules);
    record(draft);
    fill(outcome);
    rebuild();
  }

  function add(type) {
    change((rules) => rules.push((opened = { origin: NEW, options: new Map([["type", JSON.stringify(type)]]) })));
    list.querySelector(".form :is(input, textarea, select)").focus();
  }

  function mergeInto(target) {
    const source = draft;
    if (source.gone) drafts.delete(keyOf(source.view));
    draft = target;
    writeAddress(["pipelines", keyOf(draft.view)]);
    preview.open(draft.view, draft !== source);
    change(() => Object.assign(draft, merged(source, draft.view)));
    fill(outcome, notice("good", "Your changes are merged with the file's rules. Check them and their order before you save."));
  }

  // Returns what is to be said for as long as it is so.
  function standingNotice() {
    if (savingSince) return notice("ask", `Saving, and waiting for the node to reload… ${Math.floor((Date.now() - savingSince) / 1000)} s`);
    if (unreadable) return notice("bad", "Cannot load the file, so these rules may be out of date: ", prose(unreadable));
    if (!draft || draft.view.error) return null;
    if (draft.gone && !isDirty(draft)) return notice("warn", `The file no longer has ${draft.view.route ?? draft.view.name}.`);
    if (draft.gone) {
      const free = [...drafts.values()].filter((d) => !d.gone && !d.view.error && !isDirty(d));
      // The page keeps a button's listener from one refresh to the next, so it reads its target when it is pressed.
      const move = (event) => mergeInto(drafts.get(event.currentTarget.value));
      return notice("bad.gone", h("span.wide", `The file no longer has ${draft.view.route ?? draft.view.name}. Your changes are kept, and can move to:`),
        h("span.targets", free.map((d) => button(".move", d.view.name, move, { value: keyOf(d.view) }))));
    }
    if (isBehind(draft)) {
      return notice("bad.conflict", h("span.wide", "The file has changed on disk, and so have these very rules. Merge your changes, or discard them."), button(".merge", "Merge", () => mergeInto(draft)));
    }
    return draft.view.revision === node.revision && countersOf(draft.view) === null &&
      notice("warn.stale", "The file has changed since the node loaded it, and the node still runs other rules.");
  }

  function card(rule, i) {
    const act = (selector, label, title, edit, disabled = false) => button(".icon" + selector, label, singleClick(() => {
      change(edit);
      (rule.card.isConnected ? rule.card.querySelector(selector) : back).focus({ preventScroll: true });
    }), { title, "aria-label": title, disabled });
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
        record(draft, document.activeElement);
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
    const all = [...drafts.values()];
    const anchor = (d, ...text) => h("a", { href: link("pipelines", keyOf(d.view)), "aria-current": d === draft && "page" }, text);
    const proposed = all.filter((d) => d.view.route && !d.gone);
    update(tabs, all.filter((d) => !d.view.route || d === draft || isDirty(d)).map((d) => anchor(d, d.view.name, isDirty(d) && " •")));
    update(routes, proposed.length > 0 && ["Start a new pipeline in route:", proposed.map((d) => anchor(d, d.view.route))]);
    const said = standingNotice();
    if (said?.className !== standing.firstChild?.className) fill(standing); // or a button would keep another notice's listener
    update(standing, said);
    const [dirty, saving] = [Boolean(draft) && isDirty(draft), savingSince > 0];
    tabs.inert = routes.inert = body.inert = saving;
    back.disabled = saving || !draft?.history.length;
    discard.disabled = saving || !dirty;
    apply.disabled = saving || !dirty || draft.gone || isBehind(draft);
    if (!draft || draft.view.error) return fill(state);
    const { file, route, match_all: matchAll } = draft.view;
    state.textContent = dirty ? `Changes not saved to ${file}` : route ? `Not in ${file} yet` : `As in ${file}`;
    order.textContent = (route ? `Saving adds this pipeline as the last step of route ${route}. ` : "") +
      (matchAll ? "Every rule runs, from the top." : "From the top; the first matching condition wins, but redact always runs.");
    const running = !unreadable && !draft.gone && !isBehind(draft) && countersOf(draft.view);
    draft.rules.forEach((rule, i) => rule.card && refreshCard(rule, i, running));
  }

  function refreshCard(rule, i, running) {
    const [type, name] = ["type", "name"].map((key) => plain(rule.options.get(key) ?? '""'));
    const untouched = isUntouched(draft, rule);
    const counts = untouched && running && running[rule.origin];
    const tally = ["matched", "changed", "dropped", "moved", "failed"].filter((key) => counts?.[key]).map((key) => `${count(counts[key])} ${key}`);
    update(rule.card.querySelector(".heading"),
      h("span.number", String(i + 1)), h("b", type), name && h("span.name", name),
      !untouched && h("span.tag.warn", rule.origin === NEW ? "new" : "edited"), h("span.tally", tally.join(" · ")), h("span.event", summary(rule.options)));
    update(rule.card.querySelector(".problems"), problems.filter((problem) => problem.rule === i + 1).map((problem) => h("p", prose(problem.text))));
  }

  function schedulePreview() {
    clearTimeout(timer);
    previewing?.abort();
    const { signal } = (previewing = new AbortController());
    timer = setTimeout(async () => {
      if (!draft || draft.gone || isBehind(draft)) return preview.show({ problems: [] });
      try {
        const reply = await call("preview", { ...request(draft), ...preview.request() }, signal);
        problems = reply.problems ?? [];
        preview.show(reply);
        refresh();
      } catch (error) {
        // After a conflict, the next status has the file loaded again.
        if (!signal.aborted && error.status !== CONFLICT) preview.show({ problems: [{ rule: 0, text: error.message }] });
      }
    }, TYPING_MS);
  }

  async function save() {
    const source = draft;
    savingSince = Date.now();
    const ticker = setInterval(refresh, 1000);
    fill(outcome);
    refresh();
    try {
      const reply = await call("save", request(source), AbortSignal.timeout(SAVE_TIMEOUT_MS));
      if (reply.saved) {
        drafts.delete(keyOf(source.view));
        drafts.set(reply.saved.name, newDraft(reply.saved));
        if (reply.applied) await refreshStatus();
        await load(reply.saved.name);
        fill(outcome, savedNotice(reply));
      } else {
        fill(outcome, notice("bad", h("div", h("strong", "Nothing was saved."), reply.problems.map(({ rule, text }) => h("p", rule > 0 && `Rule ${rule}: `, prose(text))))));
      }
    } catch (error) {
      if (error.status === CONFLICT) await load();
      const text = error.status === CONFLICT ? "The file has changed on disk, so nothing was saved. Your changes are kept."
        : error.name === "TimeoutError" ? "The console did not answer in time, so the rules may or may not be saved. Your changes are kept." : error.message;
      fill(outcome, notice("bad", prose(text)));
    }
    clearInterval(ticker);
    savingSince = 0;
    refresh();
  }

  onStatus(() => {
    if (root.hidden) return;
    if (loads && !savingSince && !node.error && (unreadable || node.revision !== revision)) load();
    else refresh();
  });
  addEventListener("beforeunload", (event) => [...drafts.values()].some(isDirty) && event.preventDefault());
  return {
    show([key]) {
      fill(outcome);
      load(key);
    },
    hide: () => preview.stop(),
  };
}
