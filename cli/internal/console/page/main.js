// The frame of a node's page: which views it has, and whether the node is there.
import { member, poll, takeToken } from "./api.js";
import { button, duration, h, notice, prose, update } from "./dom.js";
import { journals } from "./journals.js";
import { live } from "./live.js";
import { navigation } from "./navigation.js";
import { findings, node, onStatus, refresh, secondsBetween } from "./node.js";
import { overview } from "./overview.js";
import { pipelines } from "./pipelines.js";

const filters = () => node.status?.steps.filter((step) => step.type === "filter").map((step) => step.name) ?? [];
const ownJournals = { outputs: () => node.status?.outputs.map((output) => output.name) ?? [], filters, answers: () => node.running, onChange: onStatus };
const views = { overview, live, journals: (root) => journals(root, ownJournals), pipelines };
if (member) {
  delete views.pipelines; // a fleet gives no access to a node's file
  document.querySelector('header nav [href="#/pipelines"]').remove();
  document.querySelector("header nav").prepend(h("a.back", { href: "./" }, "‹ Fleet"));
}
const startNavigation = navigation(views);

function banner() {
  if (node.error) return notice("bad", h("span", "Cannot show the node: ", prose(node.error), "."));
  if (node.running) return null;
  const asOf = node.status && ` The figures are from ${new Date(node.status.time).toLocaleTimeString("sv")}.`;
  if (node.unresponsive) return notice("bad", h("strong", "The node does not answer."), asOf, member && h("p", prose(node.absent)));
  return notice("warn", h("div.wide", h("strong", node.status ? "The node is not running." : "No running node was found."), asOf, h("p", prose(node.absent))),
    button(".read", "Read its journals", () => refresh(true)));
}

onStatus(() => {
  const stuck = findings().some((finding) => finding.severity === "critical");
  const state = node.running ? `up ${duration(secondsBetween(node.status.started, node.status.time))}` : node.error || node.unresponsive ? "unknown" : "stopped";
  document.title = `${stuck ? "⚠ " : ""}${member || node.status?.node || node.file} · Skidway`;
  update(document.getElementById("node"), h("span.code", node.file), node.status?.node !== node.file && node.status?.node && h("b", node.status.node), h("span.state." + (node.running ? "up" : "down"), state));
  update(document.getElementById("banner"), banner());
});

takeToken();
await refresh(true);
startNavigation();
poll(refresh);
