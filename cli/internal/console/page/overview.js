// The first screen: totals, what is wrong, and the topology.
import { member } from "./api.js";
import { drawLines } from "./cards.js";
import { count, empty, h, perSecond, update } from "./dom.js";
import { allIsWell, findingRow, followUp } from "./findings.js";
import { findings, node, onStatus, rate, sum } from "./node.js";
import { tile } from "./tiles.js";
import { topology, ways } from "./topology.js";

const received = (status) => sum(status.inputs, (input) => input.counts.events);
// A journal's own count would include the events that the destination refused.
const delivered = (status) => sum(status.outputs, (output) => output.counts.sent);
const waiting = (status) => sum(status.outputs, (output) => output.journal.events);
const deadLetters = (status) => sum([...status.outputs, ...status.steps], (part) => part.dead_letters?.events);

const rateTile = (label, read) => tile(label, perSecond(rate(read)), node.history.map((_, at) => rate(read, at)).slice(1));

const amountTile = (label, read, level) => tile(label, count(read(node.status)), node.history.map(read), read(node.status) ? level : "");

export function overview(root) {
  const [content, lines] = [h("div"), h("svg.lines", { "aria-hidden": "true" })];
  root.append(lines, content);
  const draw = () => {
    if (root.hidden) return;
    if (!node.status) return update(content, node.file && !member && empty("No node to show yet", "The topology appears here when the node starts. Its ", h("a", { href: "#/pipelines" }, "pipelines"), " can be edited now."));
    const all = findings();
    root.classList.toggle("stopped", !node.running);
    update(content,
      h("div.tiles",
        rateTile("Received", received), rateTile("Delivered", delivered),
        amountTile("Waiting in journals", waiting, all[0]?.severity === "critical" ? "bad" : ""), amountTile("Dead letters", deadLetters, "warn")),
      h("div.findings", node.running && allIsWell(all), all.map((finding) => findingRow(finding, followUp(finding)))),
      topology(all));
    drawLines(lines, ways());
  };
  onStatus(draw);
  addEventListener("resize", draw);
  return { show: draw };
}
