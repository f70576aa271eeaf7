// Draws the node: inputs, routes and outputs in columns, with a line for each way between them.
import { count, counted, duration, h, link, perSecond, size, update } from "./dom.js";
import { counterRate, dropped, isStream, named, node, rate, waited } from "./node.js";

const row = (label, ...value) => h("div.row", h("span", label), h("b", ...value));

function card(id, level, title, kind, speed, ...body) {
  return h("article.part." + level, { "data-part": id }, h("div.title", title, h("span.kind", kind), h("span.rate", speed)), body);
}

const watch = (name) => h("a.name", { href: link("live", name), title: "Watch its events" }, name);

function stepChip(name, levelOf) {
  const step = named(node.status.steps, name);
  const isFilter = step.type === "filter";
  const drops = rate((status) => dropped(named(status.steps, name)));
  const detail = isFilter ? `filter, ${perSecond(counterRate("steps", name, "events_in"))}` : counted(step.rules.length, "rule");
  return h("a.step." + levelOf(name), { href: link(isFilter ? "live" : "pipelines", name) },
    h("b", name), h("span", detail, drops > 0 && `, drops ${perSecond(drops)}`));
}

const chain = (steps, levelOf) => steps.length > 0 && h("div.steps", steps.map((name) => stepChip(name, levelOf)));

function inputCard(name, levelOf, held) {
  if (isStream(name)) {
    const stream = name.slice("stream:".length);
    const senders = node.status.steps.filter((step) => step.streams.includes(stream)).map((step) => step.name);
    return card("in " + name, "stream", h("span.name", stream), "stream", "", row("from rules of", senders.join(", ") || "none"));
  }
  const { type, counts, pipeline } = named(node.status.inputs, name);
  return card("in " + name, levelOf(name) || (held ? "warn" : ""), watch(name), type, perSecond(counterRate("inputs", name, "events")),
    row("received", count(counts.events ?? 0)),
    counts.parse_failures > 0 && row("did not parse", count(counts.parse_failures)),
    held && h("span.tag.warn", "held back"),
    chain(pipeline, levelOf));
}

function routeCard({ name, steps }, levelOf) {
  const speed = perSecond(counterRate("routes", name, "out"));
  return card("route " + name, "route", watch(name), "route", speed, chain(steps, levelOf) || h("a.row.first", { href: link("pipelines", `route:${name}`) }, h("span", "no steps"), h("b", "add a rule")));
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
  const levelOf = (name) => findings.find((finding) => finding.name === name)?.level ?? "";
  const held = findings.flatMap((finding) => finding.held ?? []);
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

/** Draws into svg the lines between the cards, once those are laid out. */
export function drawLines(svg) {
  const origin = svg.getBoundingClientRect();
  const cards = new Map([...svg.parentNode.querySelectorAll("[data-part]")].map((card) => [card.dataset.part, card]));
  const line = (from, to, speed) => {
    const [a, b] = [cards.get(from).getBoundingClientRect(), cards.get(to).getBoundingClientRect()];
    const [x1, y1, x2, y2] = [a.right - origin.x, a.y + a.height / 2 - origin.y, b.x - origin.x, b.y + b.height / 2 - origin.y];
    const middle = (x1 + x2) / 2;
    const state = cards.get(to).matches(".bad, :has(.step.bad)") ? "bad" : speed > 0 ? "flowing" : "";
    return h("path." + state, { d: `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}m-6 -4l6 4l-6 4` });
  };
  update(svg, node.status.routes.map(({ name, inputs, outputs }) => [
    inputs.map((input) => line("in " + input, "route " + name, isStream(input) ? counterRate("routes", name, "in") : counterRate("inputs", input, "events"))),
    outputs.map((output) => line("route " + name, "out " + output, counterRate("routes", name, "out"))),
  ]));
}
