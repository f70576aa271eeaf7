// Turns a status into what an operator should know, worst first.
import { counted, duration, link, size } from "./dom.js";
import { counterRate, dropped, feeders, isStream, named, node, rate, waited } from "./node.js";

const SLOW_SECONDS = 10;

const causes = (part) => Object.entries(part.troubles).map(([subject, cause]) => `${subject}: ${cause}`);

const inputsOf = (routes) => [...new Set(routes.flatMap((route) => route.inputs))].filter((name) => !isStream(name));

const holdsBack = (inputs) => (inputs.length ? [`Inputs held back: ${inputs.join(", ")}.`] : []);

function* ofOutput(output) {
  const { name, journal, destinations } = output;
  const why = causes(output);
  const action = ["Search its journal", link("journals", name)];
  const backlog = `${counted(journal.events, "event")}, the oldest for ${duration(waited(output))}`;
  if (journal.full) {
    const held = journal.dropped_full ? [] : inputsOf(feeders(name));
    yield { level: "bad", title: `The journal of ${name} is full: ${backlog}`, why: [...why, ...holdsBack(held)], held, action };
  } else if (why.length && destinations.some((d) => d.up) && waited(output) < SLOW_SECONDS) {
    yield { level: "warn", title: `${name} delivers, but not all is well`, why };
  } else if (why.length) {
    yield { level: "bad", title: journal.events ? `Stuck at ${name}: ${backlog}` : `${name} cannot deliver`, why, action };
  } else if (node.running && waited(output) >= SLOW_SECONDS) {
    const silent = output.pipeline.filter((step) => causes(named(node.status.steps, step)).length);
    const why = silent.length ? `They wait for ${silent.join(", ")}.` : "Nothing has failed: the destination takes events more slowly than they came.";
    yield { level: "warn", title: `${name} is behind: ${backlog}`, why: [why], action };
  }
  const discarded = journal.dropped_full + journal.dropped_age;
  if (discarded) yield { level: "warn", title: `The journal of ${name} discarded ${counted(discarded, "event")}`, why: ["Its `when_full` or `max_age` says so."] };
  if (journal.damaged) yield { level: "warn", title: `The journal of ${name} set aside damaged data`, why: ["The node's log says where."] };
}

function* ofStep(step) {
  const why = causes(step);
  if (why.length && counterRate("steps", step.name, "events_out")) {
    yield { level: "warn", title: `${step.name} answers, but not all is well`, why };
  } else if (why.length) {
    const { routes, inputs } = node.status;
    const own = inputs.filter((input) => input.pipeline.includes(step.name)).map((input) => input.name);
    const held = [...own, ...inputsOf(routes.filter((route) => route.steps.includes(step.name)))];
    yield { level: "bad", title: `Events wait for the ${step.type} ${step.name}`, why: [...why, ...holdsBack(held)], held };
  }
  if (counterRate("steps", step.name, "rule_failures")) {
    const failing = step.rules.filter((rule) => rule.failed).map((rule) => `${rule.name} has failed on ${counted(rule.failed, "event")}.`);
    yield { level: "warn", title: `Rules of ${step.name} fail on some events`, why: failing, action: ["Edit the rules", link("pipelines", step.name)] };
  }
}

const ofSource = (list) => function* (part) {
  const why = causes(part);
  if (why.length) yield { level: "bad", title: `${part.name} is failing`, why };
  if (rate((status) => dropped(named(status[list], part.name)))) {
    const why = Object.entries(part.counts).filter(([name, n]) => name.startsWith("dropped_") && n).map(([name, n]) => `\`${name}\`: ${counted(n, "event")}`);
    yield { level: "warn", title: `${part.name} is discarding events`, why };
  }
};

function* ofDeadLetters({ name, dead_letters: dead }) {
  if (dead?.events) {
    yield { level: "warn", title: `${name} has ${counted(dead.events, "dead letter")}`, why: [], action: ["See why, and replay", link("journals", name, "dead")] };
  }
}

export function findings() {
  const { outputs, steps, inputs, brokers, orphans, reloads } = node.status;
  const about = (parts, find) => parts.flatMap((part) => [...find(part)].map((finding) => ({ ...finding, name: part.name })));
  const all = [
    ...about(outputs, ofOutput), ...about(steps, ofStep), ...about(inputs, ofSource("inputs")), ...about(brokers, ofSource("brokers")),
    ...about([...outputs, ...steps], ofDeadLetters),
    ...orphans.map((o) => ({ level: "warn", title: `Nothing in the file drains the journal of ${o.name}`, why: [`${counted(o.events, "event")}, ${size(o.disk)}, in \`${o.dir}\``] })),
  ];
  if (reloads.error) all.push({ level: "warn", title: "The saved file was refused, and the node runs the one before", why: reloads.error.split("\n") });
  return all.sort((a, b) => a.level.localeCompare(b.level));
}
