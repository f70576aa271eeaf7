// What has become of every event, as `skidway audit --fleet` tells it.
import { call } from "../api.js";
import { button, count, counted, dateTime, fill, h, notice, prose } from "../dom.js";
import { table } from "./table.js";

const figure = (title, key) => [title, (row) => count(row[key]), ".figure"];
const loss = (title, key) => [title, (row) => h(row[key] ? "span.figure.bad" : "span", count(row[key])), ".figure"];

const COLUMNS = [
  ["Node", (row) => row.node],
  ["Part", (row) => h("span", { title: row.name }, row.kind === "link" ? "link" : `${row.kind} ${row.name}`)],
  loss("Lost", "lost"), loss("At risk", "at_risk"), loss("Gaps", "gaps"), loss("Missed", "missed"),
  figure("Received", "received"), figure("Added", "added"), figure("Repeats", "repeats"), figure("Delivered", "delivered"), figure("Waiting", "waiting"),
  figure("Removed", "removed"), figure("Dead", "dead_letters"), figure("Dropped", "dropped"), figure("Moved", "moved"),
  ["Note", (row) => [row.kind === "link" && row.name, row.note].filter(Boolean).join(": "), ".text"],
];

function verdict({ clean, lost, at_risk: atRisk, gaps, missed, time }) {
  const text = clean ? "Nothing is lost or at risk, and no input knows of a gap."
    : `${counted(lost, "event")} lost, ${count(atRisk)} at risk; inputs know of ${counted(gaps, "gap")} and ${counted(missed, "missed event")}.`;
  return notice(clean ? "good" : "bad", h("strong", text), ` As of ${dateTime(time)}.`);
}

export function audit(root) {
  let running;
  const [outcome, rows] = [h("div", { role: "status" }), h("div")];
  root.append(h("div.toolbar", button(".primary", "Run an audit", run), h("p.hint.wide", "It accounts for the events of each input, route, output and link, over all restarts.")), outcome, rows);

  async function run() {
    running?.abort();
    const { signal } = (running = new AbortController());
    fill(rows);
    fill(outcome, notice("ask", "Waiting for two reports from every node…"));
    try {
      const result = await call("audit", {}, signal);
      fill(outcome, verdict(result));
      fill(rows, table("Audit", COLUMNS, result.rows ?? []));
    } catch (error) {
      if (!signal.aborted) fill(outcome, notice("bad", prose(error.message)));
    }
  }

  return { show() {} };
}
