// The frame: which view is shown, and whether the node is there.
import { readAddress } from "./address.js";
import { takeToken } from "./api.js";
import { button, duration, h, notice, prose, update } from "./dom.js";
import { journals } from "./journals.js";
import { live } from "./live.js";
import { findings, node, onStatus, poll, refresh, secondsBetween } from "./node.js";
import { overview } from "./overview.js";
import { pipelines } from "./pipelines.js";

const views = new Map(Object.entries({ overview, live, journals, pipelines }).map(([id, build]) => [id, build(document.getElementById(id))]));

function navigate() {
  takeToken();
  const [[wanted, ...path], parameters] = readAddress();
  const current = views.has(wanted) ? wanted : "overview";
  for (const [id, view] of views) {
    document.getElementById(id).hidden = id !== current;
    document.querySelector(`header nav [href="#/${id}"]`).ariaCurrent = id === current ? "page" : null;
    if (id !== current) view.hide?.();
  }
  views.get(current).show(path, parameters);
}

function banner() {
  if (node.error) return notice("bad", h("span", "Cannot show the node: ", prose(node.error), "."));
  if (node.running) return null;
  const asOf = node.status && ` The figures are from ${new Date(node.status.time).toLocaleTimeString("sv")}.`;
  if (node.unresponsive) return notice("bad", h("strong", "The node does not answer."), asOf);
  return notice("warn", h("div.wide", h("strong", node.status ? "The node is not running." : "No running node was found."), asOf, h("p", prose(node.absent))),
    button(".read", "Read its journals", () => refresh(true)));
}

onStatus(() => {
  const stuck = findings().some((finding) => finding.severity === "critical");
  const state = node.running ? `up ${duration(secondsBetween(node.status.started, node.status.time))}` : node.error || node.unresponsive ? "unknown" : "stopped";
  document.title = `${stuck ? "⚠ " : ""}${node.status?.node || node.file} · Skidway`;
  update(document.getElementById("node"), h("span.code", node.file), node.status?.node && h("b", node.status.node), h("span.state." + (node.running ? "up" : "down"), state));
  update(document.getElementById("banner"), banner());
});

takeToken();
await refresh(true);
addEventListener("hashchange", navigate);
navigate();
poll();
