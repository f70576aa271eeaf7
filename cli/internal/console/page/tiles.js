// A total, with a line of its last minute.
import { h } from "./dom.js";

function sparkline(values) {
  const top = Math.max(1, ...values);
  const points = values.map((value, i) => `${(100 * i) / (values.length - 1)} ${29 - (27 * value) / top}`).join("L");
  return h("svg", { viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": "true" },
    values.length > 1 && [h("path.area", { d: `M0 30L${points}V30z` }), h("path", { d: `M${points}` })]);
}

export const tile = (label, figure, values, level = "") => h("div.tile." + level, h("div", h("span", label), h("b", figure)), sparkline(values));
