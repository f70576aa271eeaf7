// Search and replay of journals and dead letters.
import { nodeLink, writeAddress } from "./address.js";
import { call, through } from "./api.js";
import { button, count, counted, dateTime, empty, fill, h, labelled, link, notice, prose, update } from "./dom.js";
import { fields, isJSON, visible } from "./json.js";

const AGES = [["at any time", ""], ["in the last minute", 60], ["in the last 15 minutes", 900], ["in the last hour", 3600], ["in the last day", 86400]];
const STATES = [["any", ""], ["waiting", "waiting"], ["retained", "retained"], ["dead letters", "dead"]];
const REPLAYABLE = { dead: "dead letter", retained: "retained event" };
const UNLISTED_REASONS = "other reasons";

const select = (name, options) => h("select", { name }, options.map(([text, value]) => h("option", { value }, text)));

function causeTable(causes, choose) {
  const reason = (c) => (c.reason === UNLISTED_REASONS ? c.reason : button(".cause", visible(c.reason), () => choose(c), { title: "List these" }));
  return h("table.causes",
    h("tr", ["Of", "Events", "Latest", "Reason"].map((title) => h("th", title))),
    causes.map((c) => h("tr", h("td", c.name), h("td", count(c.events)), h("td", dateTime(c.latest)), h("td", reason(c)))));
}

function storedLine({ node, name, state, reason, stored, id, event }) {
  const level = { dead: "bad", waiting: "warn", retained: "good" }[state];
  const text = h("div", fields(event));
  const expand = !isJSON(event) && button(".whole", "Show the whole event", async () => {
    try {
      fill(text, fields(await call(through(node, "event"), { name, stored, id })));
      expand.remove();
    } catch (error) {
      expand.replaceWith(notice("bad", prose(error.message)));
    }
  });
  return h("div.line", h("time", dateTime(stored)), h("div.where", h("span.tag." + level, state), node && h("a", { href: nodeLink(node, link("journals")) }, node), name),
    h("div", expand, text, reason && h("p.reason", visible(reason)), h("p.id.code", `@id:${id}`)));
}

/** Shows the journals of scope, which is one node or, with everyNode, a fleet. Replays are for one node at a time. */
export function journals(root, scope) {
  let searching, asking, wantedName = "", offset = 0, failed = false;
  const state = select("state", STATES);
  const owner = h("select", { name: "owner", oninput: () => (wantedName = owner.value) });
  const age = select("age", AGES);
  const reason = h("input.code", { name: "reason", type: "search", placeholder: "any", spellcheck: "false" });
  const query = h("input.code", { name: "query", type: "search", placeholder: "level:error, or @id:…", spellcheck: "false" });
  const reasonControl = labelled("Reason has", reason);
  const [outcome, results] = [h("div", { role: "status" }), h("div")];
  const submit = (event) => {
    event.preventDefault();
    if (event.target !== query && event.target !== reason) search(0);
  };
  // A question that is open was about the form as it stood before.
  const edited = () => {
    asking?.abort();
    offset = 0;
    fill(outcome);
    remember();
  };
  root.append(
    h("form.toolbar", { onsubmit: submit, onchange: submit, oninput: edited }, labelled("State", state), labelled("Of", owner), labelled("Stored", age),
      reasonControl, labelled("Matching", query, ".wide"), h("button.primary", "Search"),
      !scope.everyNode && button(".replay", "Replay all that match…", ask)),
    outcome, results);

  const reasonPart = () => (state.value === "dead" ? reason.value.trim() : "");

  const selection = () => ({
    name: wantedName, state: state.value || "any", reason_part: reasonPart(), query: query.value.trim(),
    since: age.value ? new Date(Date.now() - 1000 * age.value) : undefined,
  });

  function remember() {
    reasonControl.hidden = state.value !== "dead";
    if (!root.hidden) writeAddress(["journals"], { name: wantedName, state: state.value, age: age.value, reason: reasonPart(), query: query.value, offset });
  }

  function listOwners() {
    const names = [...scope.outputs(), ...scope.filters()];
    update(owner, h("option", { value: "" }, "everything"), [...new Set([...names, wantedName])].filter(Boolean).map((name) => h("option", name)));
    if (owner.value !== wantedName) owner.value = wantedName;
  }

  function chooseCause(cause) {
    [wantedName, reason.value] = [cause.name, cause.reason];
    edited();
    search(0);
  }

  function pager({ events, more, page_size: pageSize }) {
    const range = offset || more ? `Events ${count(offset + 1)} to ${count(offset + events.length)}` : counted(events.length, "event");
    return h("div.toolbar", h("p.hint.wide", events.length > 0 && `${range}, oldest first in each journal.`),
      offset > 0 && button(".previous", "Previous", () => search(Math.max(0, offset - pageSize))),
      more && button(".next", "Next", () => search(offset + pageSize)));
  }

  async function search(from) {
    [offset, failed] = [from, false];
    listOwners();
    remember();
    searching?.abort();
    const { signal } = (searching = new AbortController());
    fill(results, h("p.hint", "Searching…"));
    try {
      const reply = await call("search", { ...selection(), offset }, signal);
      const events = reply.events ?? [];
      const kept = ["A journal holds what is waiting, and what ", h("code", "journal.retain"), " keeps. Dead letters are what a destination or filter refused for good."];
      fill(results, reply.left_out && notice("warn", h("strong", "Not every node was searched."), reply.left_out.split("\n").map((line) => h("p", prose(line)))),
        reply.causes && causeTable(reply.causes, chooseCause), pager({ ...reply, events }),
        events.length ? h("div.events", events.map(storedLine)) : empty("Nothing found", kept));
    } catch (error) {
      if (signal.aborted) return;
      failed = true;
      fill(results, notice("bad", prose(error.message)));
    }
  }

  function question(picked, events, ageText) {
    const newIDs = h("input", { type: "checkbox" });
    const terms = [
      picked.name ? ` of ${picked.name}` : " of every output",
      picked.query && [" matching ", h("code", visible(picked.query))],
      picked.reason_part && [" with the reason ", h("code", visible(picked.reason_part))],
      picked.since && `, stored ${ageText},`,
    ];
    return notice("ask", h("strong.wide", `Send ${counted(events, REPLAYABLE[picked.state])}`, terms, " again, through today's pipelines?"),
      h("label", { title: "So that a store which has them takes them as new" }, newIDs, " with new ids"),
      button(".primary", "Replay", () => replay({ ...picked, new_ids: newIDs.checked })), button("", "Cancel", () => fill(outcome)));
  }

  // A refused event can be both dead and retained, so each state gets a question of its own.
  async function ask() {
    const [picked, ageText] = [selection(), age.selectedOptions[0].text];
    asking?.abort();
    const { signal } = (asking = new AbortController());
    fill(outcome, notice("ask", "Counting…"));
    search(0);
    try {
      const questions = [];
      for (const each of Object.keys(REPLAYABLE).filter((one) => [one, "any"].includes(picked.state))) {
        if (each === "retained" && scope.filters().includes(picked.name)) continue; // a filter has no journal
        const { events, until } = await call("replay", { ...picked, state: each, dry_run: true }, signal);
        if (events) questions.push(question({ ...picked, state: each, until }, events, ageText));
      }
      fill(outcome, questions.length ? questions : notice("warn", "Nothing to replay: no dead letter or retained event matches. Events that are waiting will be sent anyway."));
    } catch (error) {
      if (!signal.aborted) fill(outcome, notice("bad", prose(error.message)));
    }
  }

  async function replay(picked) {
    fill(outcome, notice("ask", "Replaying…"));
    try {
      const { events, stopped } = await call("replay", picked);
      fill(outcome, notice("good", `Replayed ${counted(events, "event")}.`, stopped && " They will be sent when the node starts."));
      search(0);
    } catch (error) {
      fill(outcome, notice("bad", prose(error.message)));
    }
  }

  let answered = true;
  scope.onChange(() => {
    listOwners();
    if (failed && scope.answers() && !answered && !root.hidden) search(offset);
    answered = scope.answers();
  });
  return {
    // A link with a path comes from the overview, and means all of that output's waiting events or dead letters.
    show([name, linkedState = "waiting"], parameters) {
      const wanted = name ? { name, state: linkedState } : parameters;
      if (Object.keys(wanted).length) {
        [wantedName, offset] = [wanted.name ?? "", Math.max(0, parseInt(wanted.offset) || 0)];
        for (const control of [state, age, reason, query]) control.value = wanted[control.name] ?? "";
        for (const menu of [state, age]) menu.selectedIndex = Math.max(0, menu.selectedIndex);
      }
      fill(outcome);
      search(offset);
    },
    hide: () => searching?.abort(),
  };
}
