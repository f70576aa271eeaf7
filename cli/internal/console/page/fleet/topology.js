// Draws the fleet: a column for each stage, with a card for each process or for many at once.
import { nodeLink } from "../address.js";
import { card, row } from "../cards.js";
import { count, counted, duration, h, perSecond } from "../dom.js";
import { levelOf } from "../findings.js";
import { dismissButton } from "./dismiss.js";
import { total } from "./state.js";

export const stateOf = ({ state, severity }) => h("b.state." + (levelOf(severity) || "up"), state);

/** Returns the one value that all the processes have, or how many different ones there are. */
function common(processes, key, noun) {
  const values = [...new Set(processes.map((process) => process[key]))];
  return values.length === 1 ? `${noun} ${values[0] || "unknown"}` : counted(values.length, noun);
}

const build = (processes) => h("div.row.build", h("span", common(processes, "version", "version")), h("span", common(processes, "config", "config")));

function backlog(processes, label) {
  const dead = total(processes, "dead_letters");
  return processes.some((process) => process.stores) && [
    h("div.row.backlog", h("span", label), h("b", count(total(processes, "waiting")))),
    dead > 0 && h("div.row.dead", h("span", "dead letters"), h("b", count(dead))),
  ];
}

const received = (processes) => processes.some((process) => process.stores) && row("receives", perSecond(total(processes, "in")));

function processCard(process, carriesEvents) {
  const { name, silent } = process;
  const title = h("a.name", { href: nodeLink(name), title: "Open this node" }, name);
  return card("node " + name, levelOf(process.severity) + (silent ? ".silent" : ""), title, stateOf(process), carriesEvents && !silent && perSecond(process.out),
    silent ? row("last heard", `${duration(process.age)} ago`) : received([process]),
    backlog([process], silent ? "last backlog" : "waiting"), build([process]), silent && dismissButton(process));
}

function summaryCard(group, processes) {
  const troubled = processes.filter((process) => process.severity);
  const worst = troubled.find((process) => process.severity === "critical") ?? troubled[0];
  const title = h("a.name", { href: `#/nodes?${new URLSearchParams({ filter: group.name })}`, title: "List them" }, counted(processes.length, group.cards.length ? "other node" : "node"));
  const state = stateOf(worst ? { state: `${count(troubled.length)} with problems`, severity: worst.severity } : { state: "ok" });
  return card("group " + group.name, "many." + levelOf(worst?.severity), title, state, perSecond(total(processes, "out")),
    received(processes), backlog(processes, "waiting"), build(processes));
}

const linkRow = ({ name, rate, guessed }) => row([name.replaceAll("=>", "→"), guessed && " (guessed from its port)"], perSecond(rate));

export function topology({ processes, stages, aside, links }) {
  const groups = Map.groupBy(processes, (process) => process.group);
  const section = (group, carriesEvents) => {
    const members = groups.get(group.name);
    const others = members.filter((process) => !group.cards.includes(process.name));
    return h("div.group", h("h2", group.name), h("div.cards",
      group.cards.map((name) => processCard(members.find((process) => process.name === name), carriesEvents)),
      others.length > 0 && summaryCard(group, others)));
  };
  return [
    h("div.stages", stages.map((stage) => h("div.stage", stage.map((group) => section(group, true))))),
    h("div.aside", aside.map((group) => section(group, false)), links.length > 0 && h("div.links", h("h2", "Links"), h("div.part", { tabindex: 0, role: "region", "aria-label": "Links" }, links.map(linkRow)))),
  ];
}
