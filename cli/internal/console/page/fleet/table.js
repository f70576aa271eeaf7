import { h } from "../dom.js";

/** Returns a table of items, in which each column is [title, cell, selector]. It scrolls sideways, also by keyboard. */
export function table(label, columns, items) {
  return h("div.table", { tabindex: 0, role: "region", "aria-label": label }, h("table",
    h("tr", columns.map(([title, , selector = ""]) => h("th" + selector, title))),
    items.map((item) => h("tr", columns.map(([, cell, selector = ""]) => h("td" + selector, cell(item)))))));
}
