// Search and replay of journals and dead letters.
import { call } from "./api.js";
import { button, count, counted, dateTime, empty, fill, h, labelled, notice, prose, update } from "./dom.js";
import { fields, visible } from "./json.js";
import { node, onStatus } from "./node.js";

const AGES = [["at any time", 0], ["in the last minute", 60], ["in the last 15 minutes", 900], ["in the last hour", 3600], ["in the last day", 86400]];

const select = (name, options) => h("select", { name }, options.map(([text, value]) => h("option", { value }, text)));

function causeTable(causes) {
  return h("table.causes",
    h("tr", ["Of", "Events", "Latest", "Reason"].map((title) => h("th", title))),
    causes.map((c) => h("tr", h("td", c.name), h("td", count(c.events)), h("td", dateTime(c.latest)), h("td", visible(c.reason)))));
}

function storedLine({ name, state, reason, stored, event }) {
  const level = { dead: "bad", waiting: "warn", delivered: "good" }[state];
  return h("div.line", h("time", dateTime(stored)), h("div.where", h("span.tag." + level, state), name),
    h("div", fields(event), reason && h("p.reason", visible(reason))));
}

export function journals(root) {
  let searching, wantedName = "";
  const place = select("place", [["Journals", ""], ["Dead letters", "dead"]]);
  const owner = h("select", { name: "owner", oninput: () => (wantedName = owner.value) });
  const age = select("age", AGES);
  const query = h("input.code", { name: "query", type: "search", placeholder: "level:error", spellcheck: "false" });
  const [outcome, results] = [h("div", { role: "status" }), h("div")];
  const submit = (event) => {
    event.preventDefault();
    fill(outcome);
    if (event.target !== query) search();
  };
  root.append(
    h("form.toolbar", { onsubmit: submit, onchange: submit }, labelled("Look in", place), labelled("Of", owner), labelled("Stored", age),
      labelled("Matching", query, ".wide"), h("button.primary", "Search")),
    outcome, results);

  function listOwners() {
    const filters = node.status?.steps.filter((step) => place.value && step.type === "filter") ?? [];
    const names = [...(node.status?.outputs ?? []), ...filters].map((part) => part.name);
    update(owner, h("option", { value: "" }, "everything"), names.map((name) => h("option", name)));
    const chosen = names.includes(wantedName) ? wantedName : "";
    if (owner.value !== chosen) owner.value = chosen;
  }

  async function search() {
    listOwners();
    searching?.abort();
    const { signal } = (searching = new AbortController());
    const since = Number(age.value) ? new Date(Date.now() - 1000 * age.value) : undefined;
    const selection = { name: owner.value, dead: Boolean(place.value), query: query.value, since };
    fill(results, h("p.hint", "Searching…"));
    try {
      const { events, more, causes } = await call("search", selection, signal);
      const kept = selection.dead ? "Events that a destination or filter refuses for good are kept here." : ["A journal holds what is waiting, and what ", h("code", "journal.retain"), " keeps."];
      fill(results, causes && causeTable(causes), !events ? empty("Nothing found", kept) : [
        h("div.toolbar", h("p.hint.wide", more ? `The first ${events.length}, oldest first. Narrow the search to see the rest.` : `${counted(events.length, "event")}, oldest first.`),
          button(".replay", "Replay all that match…", () => replay({ ...selection, dry_run: true }))),
        h("div.events", events.map(storedLine)),
      ]);
    } catch (error) {
      if (!signal.aborted) fill(results, notice("bad", prose(error.message)));
    }
  }

  function question(selection, events) {
    if (!events) return notice("warn", "Nothing to replay: events that are waiting will be sent anyway.");
    const newIDs = h("input", { type: "checkbox" });
    return notice("ask", h("strong.wide", `Send ${counted(events, "event")} again, through today's pipelines?`),
      h("label", { title: "So that a store which has them takes them as new" }, newIDs, " with new ids"),
      button(".primary", "Replay", () => replay({ ...selection, dry_run: false, new_ids: newIDs.checked })), button("", "Cancel", () => fill(outcome)));
  }

  async function replay(selection) {
    fill(outcome, notice("ask", selection.dry_run ? "Counting…" : "Replaying…"));
    try {
      const { events, until, stopped } = await call("replay", selection);
      if (selection.dry_run) return fill(outcome, question({ ...selection, until }, events));
      fill(outcome, notice("good", `Replayed ${counted(events, "event")}.`, stopped && " They will be sent when the node starts."));
      search();
    } catch (error) {
      fill(outcome, notice("bad", prose(error.message)));
    }
  }

  onStatus(listOwners);
  return {
    show([name, dead = ""]) {
      if (name) [wantedName, place.value] = [name, dead];
      fill(outcome);
      search();
    },
    hide: () => searching?.abort(),
  };
}
