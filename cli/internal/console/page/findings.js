// Shows findings. Nodes diagnose themselves, so the page only adds colours and links.
import { h, link, prose } from "./dom.js";

const LEVELS = { critical: "bad", warning: "warn", note: "note" };

/** Returns the class for a severity. One that a later version adds counts as a warning. */
export const levelOf = (severity) => (severity ? (LEVELS[severity] ?? "warn") : "");

export const isProblem = (finding) => finding.severity !== "note";

/** Returns the label and address of the view in which a node's finding is followed up, if there is one. */
export function followUp({ state, kind, name }) {
  if (state === "DEAD") return ["See why, and replay", link("journals", name, "dead")];
  if (kind === "output" && ["FULL", "STUCK", "BEHIND"].includes(state)) return ["Search its journal", link("journals", name)];
}

export function findingRow({ state, severity, summary, causes = [] }, action) {
  return h("div.finding." + levelOf(severity),
    h("div", h("span.tag", state), " ", h("strong", prose(summary)), causes.map((line) => h("p", prose(line)))),
    action && h("a.button", { href: action[1] }, action[0]));
}

export const allIsWell = (findings) => !findings.some(isProblem) && h("div.finding.good", h("strong", "All is well"));
