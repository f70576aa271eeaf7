// The node counts by a rule's position, so its counters fit only if it runs the rules that the file has.
import { sameRules } from "./drafts.js";
import { named, node } from "./node.js";

const firstSeen = new Map(); // each pipeline's rules, as first seen since the node last loaded its file

/** Returns the node's counters for a pipeline's rules: undefined if it does not run the pipeline, and null if it runs other rules. */
export function countersOf(view) {
  const running = node.running ? named(node.status.steps, view.name)?.rules : undefined;
  if (!running || view.route) return undefined;
  const load = `${node.status.started} ${node.status.reloads.applied}`;
  // A view that is older than the status may be older than that load too.
  if (firstSeen.get(view.name)?.load !== load && view.revision === node.revision) firstSeen.set(view.name, { load, rules: view.rules });
  const seen = firstSeen.get(view.name);
  const written = view.rules.map((json) => JSON.parse(json));
  const nests = written.some((rule) => rule.cases || rule.on_success); // the node lists nested rules last
  const fits = (text, actual) => text === undefined || String(text).includes("${") || String(text) === actual;
  const alike = (nests ? running.length >= written.length : running.length === written.length) &&
    written.every((rule, i) => fits(rule.type, running[i].type) && fits(rule.name, running[i].name));
  return alike && seen?.load === load && sameRules(seen.rules, view.rules) ? running : null;
}
