// The form of one rule. A rule's options are a Map from key to the value's JSON text.
import { button, fill, h } from "./dom.js";
import { elements, isJSON, members, object, plain } from "./json.js";

const quote = JSON.stringify;
const code = { spellcheck: "false", autocomplete: "off" };
const isLine = (value) => typeof value === "string" && !/[\r\n]/.test(value);
const lines = (text) => text.split("\n").filter((line) => line.trim());
const listOf = (json) => (json === undefined ? [] : [JSON.parse(json)].flat());
const listJSON = (items) => (items.length ? quote(items) : undefined);

/** Takes what was typed as JSON if it is, and otherwise as a string. */
const guess = (text) => (isJSON(text) ? text.trim() : quote(text));

/** Is the reverse of guess. */
const bare = (json) => (/^\S(.*\S)?$/.test(plain(json)) && guess(plain(json)) === json ? plain(json) : json);

function input(field, value, read) {
  const control = h("input.code", { ...code, value, placeholder: field.default });
  return [control, () => (control.value || field.required ? read(control.value) : undefined)];
}

function area(rows, placeholder, read) {
  const control = h("textarea.code", { ...code, rows: Math.max(2, rows.length), placeholder }, rows.join("\n"));
  control.addEventListener("input", () => (control.rows = Math.max(2, control.value.split("\n").length)));
  return [control, () => (lines(control.value).length ? read(lines(control.value)) : undefined)];
}

function tableRow(line) {
  const [, quoted, key, value = ""] = line.match(/^\s*(?:("(?:\\.|[^"\\])*")\s*|([^=]*))(?:=(.*))?/);
  return [isJSON(quoted) ? JSON.parse(quoted) : (quoted ?? key).trim(), guess(value.trim())];
}

// Each returns a control and a function that reads it, or nothing if the value does not fit.
const widgets = {
  text: (field, json = '""') => isLine(JSON.parse(json)) && input(field, plain(json), quote),
  number: (field, json) => input(field, json && bare(json), guess),
  list: (field, json) => listOf(json).every(isLine) && area(listOf(json), "one on each line", quote),
  table: (field, json = "{}") => json[0] === "{" && area(
    [...members(json)].map(([key, value]) => `${/^[^\s="]+$/.test(key) ? key : quote(key)} = ${bare(value)}`),
    "name = value", (rows) => object(rows.map(tableRow))),
  any: (field, json) => input(field, json && bare(json), guess),
  numbers: (field, json) => area(listOf(json).map(String), "one on each line", (rows) => `[${rows.map(guess)}]`),
  on_success: (field, json, forms) => nestedRules(json, forms),
  cases: (field, json, forms) => nestedList(json, button("", "+ Add a case"), () => new Map(), (options, changed) => ruleForm(caseForm, options, changed, forms)),
  bool(field, json = field.default || "false") {
    const box = h("input", { type: "checkbox", checked: json === "true" });
    return ["true", "false"].includes(json) && [box, () => (String(box.checked) === (field.default || "false") ? undefined : String(box.checked))];
  },
  choice(field, json = quote(field.default)) {
    const menu = h("select", field.choices.map((choice) => h("option", { selected: choice === plain(json) }, choice)));
    return field.choices.includes(plain(json)) && [menu, () => quote(menu.value)];
  },
  choices(field, json) {
    const boxes = field.choices.map((value) => h("input", { type: "checkbox", value, checked: listOf(json).includes(value) }));
    return listOf(json).every((value) => field.choices.includes(value)) && [
      h("div.choices", { role: "group" }, boxes.map((box) => h("label", box, box.value))),
      () => listJSON(boxes.filter((box) => box.checked).map((box) => box.value)),
    ];
  },
};

const caseForm = {
  fields: [
    { key: "condition", widget: "text", help: "Which events the case is for; without it, all the rest." },
    { key: "rules", widget: "on_success", help: "The rules, all of which run." },
  ],
};

function nestedRules(json, forms) {
  const adder = h("select", { "aria-label": "Add a rule" }, h("option", { value: "" }, "+ Add a rule"), forms.map((form) => h("option", form.type)));
  return nestedList(json, adder, () => new Map([["type", quote(adder.value)]]), (options, changed) => [
    h("b", plain(options.get("type") ?? '""')),
    ruleForm(forms.find((form) => quote(form.type) === options.get("type")), options, changed, forms),
  ]);
}

/** Is a widget for a list of tables. The adder appends what newItem returns, and show draws one. */
function nestedList(json = "[]", adder, newItem, show) {
  const written = json[0] === "[" ? elements(json) : [json];
  if (written.some((item) => item[0] !== "{")) return false;
  const [items, list] = [written.map(members), h("ol.nested")];
  const control = h("div", list, adder);
  const changed = () => control.dispatchEvent(new Event("input"));
  const edit = (change) => () => {
    change();
    draw();
    changed();
  };
  const draw = () => fill(list, items.map((item, i) => h("li",
    button(".icon.remove", "✕", edit(() => items.splice(i, 1)), { title: "Remove" }),
    button(".icon.up", "↑", edit(() => items.splice(i - 1, 0, ...items.splice(i, 1))), { title: "Move up", disabled: i === 0 }),
    show(item, changed))));
  adder.addEventListener(adder.tagName === "SELECT" ? "change" : "click", edit(() => {
    items.push(newItem());
    adder.value = "";
  }));
  draw();
  return [control, () => (items.length ? `[${items.map(object)}]` : undefined)];
}

let controls = 0;

/** Returns a form that keeps options up to date, and calls changed when it has. */
export function ruleForm(declared, options, changed, forms) {
  const known = declared ? ["type", ...declared.fields.map((field) => field.key)] : [];
  const unknown = [...options.keys()].filter((key) => !known.includes(key)); // mistakes, shown so that they can be mended
  const all = [...(declared?.fields ?? []), ...unknown.map((key) => ({ key, widget: "text", help: "" }))];
  return h("div.form", all.map((field) => {
    const json = options.get(field.key);
    const [control, read] = widgets[field.widget](field, json, forms) || input(field, json, guess);
    control.id = `control-${++controls}`;
    control.setAttribute("name", field.key);
    control.addEventListener("input", () => {
      const value = read();
      if (value === undefined) options.delete(field.key);
      else options.set(field.key, value);
      changed();
    });
    return [
      h("label.code", { for: control.id }, field.key, field.required && h("span.required", { title: "required" }, "*")),
      h("div." + field.widget, control, h("p.hint", field.help)),
    ];
  }));
}

/** Returns a rule's options in a line. */
export function summary(options) {
  const text = (json) => (json[0] === "[" && listOf(json).every(isLine) ? listOf(json).join(", ") : plain(json));
  const own = [...options].filter(([key]) => !["type", "name", "condition"].includes(key));
  const parts = options.has("condition") ? [["if", options.get("condition")], ...own] : own;
  return parts.map(([key, json]) => [h("span.field", h("span.key", key), " ", text(json)), " "]);
}
