// A fleet's first screen: totals, what is wrong, and who sends to whom.
import { nodeLink } from "../address.js";
import { drawLines } from "../cards.js";
import { button, count, h, perSecond, update } from "../dom.js";
import { allIsWell, findingRow, followUp } from "../findings.js";
import { tile } from "../tiles.js";
import { fleet, onPicture } from "./state.js";
import { topology } from "./topology.js";

const FIRST_FINDINGS = 5;

function totalTile(label, name, format, level = "") {
  const values = fleet.history.map((totals) => totals[name]);
  return tile(label, format(values.at(-1)), values, values.at(-1) ? level : "");
}

function action(finding) {
  const name = finding.nodes?.[0];
  if (finding.state === "GONE") return ["List the silent nodes", "#/nodes?filter=GONE"];
  return name && [`Open ${name}`, nodeLink(name, followUp(finding)?.[1])];
}

export function overview(root) {
  let showsAll = false;
  const [tiles, list, cards, lines] = [h("div.tiles"), h("div"), h("div"), h("svg.lines", { "aria-hidden": "true" })];
  const more = button(".more", "", () => {
    showsAll = !showsAll;
    draw();
  }, { hidden: true });
  root.append(lines, tiles, h("div.findings", list, more), cards);

  function draw() {
    if (root.hidden || !fleet.picture) return;
    const findings = fleet.answers ? fleet.picture.findings : []; // old ones may no longer hold
    root.classList.toggle("stopped", !fleet.answers);
    update(tiles, totalTile("Received", "received", perSecond), totalTile("Delivered", "delivered", perSecond),
      totalTile("Waiting in journals", "waiting", count, findings[0]?.severity === "critical" ? "bad" : ""), totalTile("Dead letters", "dead", count, "warn"));
    update(list, fleet.answers && allIsWell(findings), findings.slice(0, showsAll ? undefined : FIRST_FINDINGS).map((finding) => findingRow(finding, action(finding))));
    more.hidden = findings.length <= FIRST_FINDINGS;
    more.textContent = showsAll ? "Show fewer findings" : `Show all ${count(findings.length)} findings`;
    update(cards, topology(fleet.picture));
    drawLines(lines, fleet.picture.lines.map((line) => ({ ...line, flowing: line.flowing && fleet.answers })));
  }

  onPicture(draw);
  addEventListener("resize", draw);
  return { show: draw };
}
