// The frame of a fleet's page: which views it has, and whether the fleet broker is there.
import { poll, takeToken } from "../api.js";
import { count, h, notice, prose, update } from "../dom.js";
import { journals } from "../journals.js";
import { navigation } from "../navigation.js";
import { audit } from "./audit.js";
import { nodes } from "./nodes.js";
import { overview } from "./overview.js";
import { fleet, onPicture, refresh } from "./state.js";

const allJournals = { everyNode: true, outputs: () => fleet.picture?.journals ?? [], filters: () => [], answers: () => fleet.answers, onChange: onPicture };
const startNavigation = navigation({ overview, nodes, journals: (root) => journals(root, allJournals), audit });

function banner() {
  if (fleet.answers) return null;
  const asOf = fleet.picture && ` The figures are from ${new Date(fleet.picture.time).toLocaleTimeString("sv")}.`;
  if (fleet.error) return notice("bad", "Cannot show the fleet: ", prose(fleet.error), ".", asOf);
  return notice("bad", h("strong", "The fleet broker does not answer."), " Events do not pass through it, so they may well be flowing.", asOf, h("p", prose(fleet.absent)));
}

function reporting() {
  if (!fleet.answers) return h("span.state.down", "unknown");
  const { processes } = fleet.picture;
  const heard = processes.filter((process) => !process.silent).length;
  return h("span.state." + (heard === processes.length ? "up" : "down"), `${count(heard)} of ${count(processes.length)} reporting`);
}

onPicture(() => {
  const alarming = !fleet.answers || fleet.picture.findings.some((finding) => finding.severity === "critical");
  document.title = `${alarming ? "⚠ " : ""}Fleet · Skidway`;
  update(document.getElementById("node"), h("span.code", fleet.title), reporting());
  update(document.getElementById("banner"), banner());
});

takeToken();
await refresh();
startNavigation();
poll(refresh);
