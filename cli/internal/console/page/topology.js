// Draws the node: inputs, routes and outputs in columns, with a line for each way between them.
import { member } from "./api.js";
import { card, row } from "./cards.js";
import { count, counted, duration, h, link, perSecond, size } from "./dom.js";
import { isProblem, levelOf as levelOfSeverity } from "./findings.js";
import { counterRate, dropped, isStream, named, node, rate, waited } from "./node.js";

const watch = (name) => h("a.name", { href: link("live", name), title: "Watch its events" }, name);

function stepChip(name, levelOf) {
  const step = named(node.status.steps, name);
  const isFilter = step.type === "filter";
  const drops = rate((status) => dropped(named(status.steps, name)));
  const failures = counterRate("steps", name, "rule_failures");
  const dead = step.dead_letters?.events;
  const detail = isFilter ? `filter, ${perSecond(counterRate("steps", name, "events_in"))}` : counted(step.rules.length, "rule");
  return h("a.step." + levelOf(name), { href: link(isFilter || member ? "live" : "pipelines", name) },
    h("b", name), h("span", detail, drops > 0 && `, drops ${perSecond(drops)}`),
    failures > 0 && h("span.caution", `rules fail on ${perSecond(failures)}`), dead > 0 && h("span.caution", counted(dead, "dead letter")));
}

const chain = (steps, levelOf) => steps.length > 0 && h("div.steps", steps.map((name) => stepChip(name, levelOf)));

function inputCard(name, levelOf, held) {
  if (isStream(name)) {
    const stream = name.slice("stream:".length);
    const senders = node.status.steps.filter((step) => step.streams.includes(stream)).map((step) => step.name);
    return card("in " + name, "stream", h("span.name", stream), "stream", "", row("from rules of", senders.join(", ") || "none"));
  }
  const { type, counts, pipeline } = named(node.status.inputs, name);
  return card("in " + name, levelOf(name), watch(name), type, perSecond(counterRate("inputs", name, "events")),
    row("received", count(counts.events ?? 0)),
    counts.parse_failures > 0 && row("did not parse", count(counts.parse_failures)),
    held && h("span.tag.warn", "held back"),
    chain(pipeline, levelOf));
}

function routeCard({ name, steps }, levelOf) {
  const speed = perSecond(counterRate("routes", name, "out"));
  const none = member ? row("no steps") : h("a.row.first", { href: link("pipelines", `route:${name}`) }, h("span", "no steps"), h("b", "add a rule"));
  return card("route " + name, "route", watch(name), "route", speed, chain(steps, levelOf) || none);
}

function outputCard(output, levelOf) {
  const { name, type, journal, dead_letters: dead, destinations, pipeline } = output;
  const age = waited(output);
  return card("out " + name, levelOf(name), watch(name), type, perSecond(counterRate("outputs", name, "sent")),
    row("delivered", count(output.counts.sent ?? 0)),
    h("a.row.backlog", { href: link("journals", name) }, h("span", "waiting"), h("b", count(journal.events), age >= 2 && `, oldest ${duration(age)}`)),
    h("div.row", h("span", "journal"), h("progress", { value: journal.full ? journal.max_size : journal.disk, max: journal.max_size }),
      h("b", journal.full ? "full" : `${size(journal.disk)} of ${size(journal.max_size)}`)),
    dead.events > 0 && h("a.row.dead", { href: link("journals", name, "dead") }, h("span", "dead letters"), h("b", count(dead.events))),
    chain(pipeline, levelOf),
    node.running && destinations.filter((d) => d.name.includes(":")).map((d) => {
      const state = d.up ? "up" : Object.keys(output.troubles).length ? "down" : "idle";
      return h("div.row.destination", h("span", { title: d.name }, d.name), h("b.state." + state, state));
    }));
}

function brokerCard({ name, counts }, levelOf) {
  const counter = "requests" in counts ? "requests" : "events_out";
  return card("broker " + name, levelOf(name), h("span.name", name), "broker", perSecond(counterRate("brokers", name, counter)),
    ["peers", "workers", "redelivered"].filter((key) => key in counts).map((key) => row(key, count(counts[key]))));
}

export function topology(findings) {
  const { routes, outputs, brokers } = node.status;
  const levelOf = (name) => levelOfSeverity(findings.find((finding) => finding.name === name && isProblem(finding))?.severity);
  const held = findings.filter((finding) => finding.state === "HELD").map((finding) => finding.name);
  // In the routes' order, few lines cross.
  const inOrder = (end) => [...new Set(routes.flatMap((route) => route[end]))];
  const column = (title, cards) => h("div.column", h("h2", title), h("div.cards", cards));
  return [
    routes.length > 0 && h("div.topology",
      column("Inputs", inOrder("inputs").map((name) => inputCard(name, levelOf, held.includes(name)))),
      column("Routes", routes.map((route) => routeCard(route, levelOf))),
      column("Outputs", inOrder("outputs").map((name) => outputCard(named(outputs, name), levelOf)))),
    brokers.length > 0 && [h("h2", "Brokers"), h("div.brokers", brokers.map((broker) => brokerCard(broker, levelOf)))],
  ];
}

/** Returns the lines between the cards. */
export function ways() {
  const way = (from, to, speed) => ({ from, to, flowing: speed > 0 });
  return node.status.routes.flatMap(({ name, inputs, outputs }) => [
    ...inputs.map((input) => way("in " + input, "route " + name, isStream(input) ? counterRate("routes", name, "in") : counterRate("inputs", input, "events"))),
    ...outputs.map((output) => way("route " + name, "out " + output, counterRate("routes", name, "out"))),
  ]);
}
