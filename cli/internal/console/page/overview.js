// The first screen: totals, what is wrong, and the topology.
import { count, empty, h, perSecond, prose, update } from "./dom.js";
import { findings } from "./findings.js";
import { node, onStatus, rate, sum } from "./node.js";
import { drawLines, topology } from "./topology.js";

const received = (status) => sum(status.inputs, (input) => input.counts.events);
// A journal's own count would include the events that the destination refused.
const delivered = (status) => sum(status.outputs, (output) => output.counts.sent);
const waiting = (status) => sum(status.outputs, (output) => output.journal.events);
const deadLetters = (status) => sum([...status.outputs, ...status.steps], (part) => part.dead_letters?.events);

function sparkline(values) {
  const top = Math.max(1, ...values);
  const points = values.map((value, i) => `${(100 * i) / (values.length - 1)} ${29 - (27 * value) / top}`).join("L");
  return h("svg", { viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": "true" },
    values.length > 1 && [h("path.area", { d: `M0 30L${points}V30z` }), h("path", { d: `M${points}` })]);
}

const tile = (label, figure, values, level = "") => h("div.tile." + level, h("div", h("span", label), h("b", figure)), sparkline(values));

const rateTile = (label, read) => tile(label, perSecond(rate(read)), node.history.map((_, at) => rate(read, at)).slice(1));

const amountTile = (label, read, level) => tile(label, count(read(node.status)), node.history.map(read), read(node.status) ? level : "");

function finding({ level, title, why, action }) {
  return h("div.finding." + level,
    h("div", h("strong", title), why.map((line) => h("p", prose(line)))),
    action && h("a.button", { href: action[1] }, action[0]));
}

export function overview(root) {
  const [content, lines] = [h("div"), h("svg.lines", { "aria-hidden": "true" })];
  root.append(lines, content);
  const draw = () => {
    if (root.hidden) return;
    if (!node.status) return update(content, node.file && empty("No node to show yet", "The topology appears here when the node starts. Its ", h("a", { href: "#/pipelines" }, "pipelines"), " can be edited now."));
    const all = findings();
    root.classList.toggle("stopped", !node.running);
    update(content,
      h("div.tiles",
        rateTile("Received", received), rateTile("Delivered", delivered),
        amountTile("Waiting in journals", waiting, all[0]?.level === "bad" ? "bad" : ""), amountTile("Dead letters", deadLetters, "warn")),
      h("div.findings", all.map(finding), !all.length && node.running && finding({ level: "good", title: "Nothing is stuck", why: [] })),
      topology(all));
    drawLines(lines);
  };
  onStatus(draw);
  addEventListener("resize", draw);
  return { show: draw };
}
