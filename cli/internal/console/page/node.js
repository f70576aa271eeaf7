// What is known of the node: its latest status, and a minute of earlier ones.
import { ask } from "./api.js";

const KEPT = 60;
const RATE_SPAN = 3;
const LISTS = ["inputs", "steps", "routes", "outputs", "brokers", "orphans"];

export const node = { file: "", revision: "", status: null, running: false, unresponsive: false, absent: "", error: "", history: [] };

const listeners = [];

export const onStatus = (listener) => listeners.push(listener);

function complete(status) {
  for (const list of LISTS) status[list] ??= [];
  for (const part of LISTS.flatMap((list) => status[list])) {
    part.counts ??= {};
    part.troubles ??= {};
    for (const list of ["pipeline", "inputs", "steps", "outputs", "destinations", "streams", "rules"]) part[list] ??= [];
  }
  return status;
}

/** Asks for the status. With journals, a stopped node's are opened for a moment. */
export async function refresh(journals = false) {
  try {
    const { file, revision, status, absent = "", unresponsive = false } = await ask("status", { journals });
    if (!status?.running || status.started !== node.status?.started) node.history = [];
    Object.assign(node, { file, revision, absent, unresponsive, error: "", running: Boolean(status?.running) });
    if (status) node.status = complete(status);
    if (node.running) node.history = [...node.history.slice(1 - KEPT), status];
  } catch (error) {
    Object.assign(node, { error: error.message, running: false, history: [] });
  }
  for (const listener of listeners) listener();
}

/** Returns the node's diagnosis, worst first. That of a node which has since stopped no longer holds. */
export const findings = () => (node.running && node.status.findings) || [];

export const named = (list, name) => list.find((part) => part.name === name);

export const sum = (list, read) => list.reduce((total, item) => total + (read(item) ?? 0), 0);

export const secondsBetween = (from, to) => Math.max(0, (Date.parse(to) - Date.parse(from)) / 1000);

/** Returns how fast what read takes from a status grows, at a point of the history. */
export function rate(read, at = node.history.length - 1) {
  if (at < 1) return undefined;
  const [from, to] = [node.history[Math.max(0, at - RATE_SPAN)], node.history[at]];
  return Math.max(0, (read(to) ?? 0) - (read(from) ?? 0)) / (secondsBetween(from.time, to.time) || 1);
}

export const counterRate = (list, name, counter) => rate((status) => named(status[list], name)?.counts[counter]);

/** Returns how many events a component has discarded, for any reason. */
export const dropped = (part) => part && sum(Object.entries(part.counts), ([name, n]) => (name.startsWith("dropped_") ? n : 0));

/** Returns the seconds for which an output's oldest event has waited. */
export const waited = (output) => (output.journal.events ? secondsBetween(output.journal.oldest, node.status.time) : 0);

export const isStream = (name) => name.startsWith("stream:");

/** Returns the routes that feed an output. */
const feeders = (output) => node.status.routes.filter((route) => route.outputs.includes(output));

/** Returns the names to tap to see what enters a pipeline, which may only be proposed for a route. */
export function upstream({ name: step, route: proposedFor }) {
  const { inputs = [], routes = [], outputs = [] } = node.status ?? {};
  const before = (chain, first) => (chain.includes(step) ? (chain[0] === step ? first : [chain[chain.indexOf(step) - 1]]) : []);
  const lastOf = (input) => named(inputs, input).pipeline.at(-1) ?? input;
  return [...new Set([
    ...inputs.flatMap((input) => before(input.pipeline, [input.name])),
    ...routes.flatMap((route) => before(route.name === proposedFor ? [...route.steps, step] : route.steps, route.inputs.filter((name) => !isStream(name)).map(lastOf))),
    ...outputs.flatMap((output) => before(output.pipeline, feeders(output.name).map((route) => route.name))),
  ])];
}
