// Every process of the fleet in a list, to find one among many.
import { nodeLink, writeAddress } from "../address.js";
import { count, counted, empty, h, labelled, perSecond, update } from "../dom.js";
import { dismissButton } from "./dismiss.js";
import { fleet, onPicture } from "./state.js";
import { table } from "./table.js";
import { stateOf } from "./topology.js";

const MOST_ROWS = 200;

const COLUMNS = [
  ["Node", (p) => h("a", { href: nodeLink(p.name) }, p.name)],
  ["State", (p) => [stateOf(p), p.silent && [" ", dismissButton(p)]]],
  ["Role", (p) => p.role],
  ["In", (p) => perSecond(p.in), ".figure"],
  ["Out", (p) => perSecond(p.out), ".figure"],
  ["Waiting", (p) => count(p.waiting), ".figure"],
  ["Dead letters", (p) => count(p.dead_letters), ".figure"],
  ["Version", (p) => p.version, ".code"],
  ["Config", (p) => p.config, ".code"],
];

const rank = (process) => ({ critical: 0, warning: 1 })[process.severity] ?? 2;

export function nodes(root) {
  const filter = h("input.code", { name: "filter", type: "search", placeholder: "a name, role, state, version or config", spellcheck: "false", oninput: edited });
  const list = h("div");
  root.append(h("div.toolbar", labelled("Matching", filter, ".wide")), list);

  function edited() {
    writeAddress(["nodes"], { filter: filter.value });
    draw();
  }

  function draw() {
    if (root.hidden || !fleet.picture) return;
    const words = filter.value.toLowerCase().split(/\s+/);
    const matches = (p) => words.every((word) => [p.name, p.role, p.state, p.version, p.config].some((text) => text.toLowerCase().includes(word)));
    const found = fleet.picture.processes.filter(matches).sort((a, b) => rank(a) - rank(b));
    const cut = found.length > MOST_ROWS ? ` The first ${MOST_ROWS} are shown; type to narrow them down.` : "";
    update(list, found.length
      ? [h("p.toolbar.hint", `${counted(found.length, "node")}, those with problems first.${cut}`), table("Nodes", COLUMNS, found.slice(0, MOST_ROWS))]
      : empty("No node matches", "Each word must be part of a name, role, state, version or config hash."));
  }

  onPicture(draw);
  return {
    show(_, parameters) {
      filter.value = parameters.filter ?? "";
      draw();
    },
  };
}
