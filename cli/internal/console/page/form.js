// The form of one rule. A rule's options are a Map from key to the value's JSON text.
import { button, fill, h, singleClick } from "./dom.js";
import { elements, isJSON, members, object, plain } from "./json.js";

const quote = JSON.stringify;
const code = { spellcheck: "false", autocomplete: "off" };
const isLine = (value) => typeof value === "string" && !/[\r\n]/.test(value);
const lines = (text) => text.split("\n").filter((line) => line.trim());
const listOf = (json) => (json === undefined ? [] : [JSON.parse(json)].flat());
// A comma between brackets is part of a key, and one in a variable is part of its default.
const names = (rows) => rows.flatMap((row) => row.match(/(?:\[[^\]]*\]|\$\{[^}]*\}|[^,])+/g) ?? []).map((name) => name.trim()).filter(Boolean);
const isHidden = (json) => /^"\[hidden( \d+)?\]"$/.test(json);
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

/** Is the control for a secret that the page does not have. It can be kept, replaced whole or removed. */
function hiddenSecret(json) {
  const box = h("input.code", { ...code, placeholder: "hidden; type to replace it", "aria-label": "New value" });
  const removed = h("input", { type: "checkbox", oninput: () => (box.disabled = removed.checked) });
  return [h("div", box, h("label.hint", removed, " remove it")), () => (removed.checked ? undefined : box.value ? quote(box.value) : json)];
}

// Each returns a control and a function that reads it, or nothing if the value does not fit.
const widgets = {
  text: (field, json = '""') => isLine(JSON.parse(json)) && input(field, plain(json), quote),
  name: (field, json = '""') => isLine(JSON.parse(json)) && input(field, plain(json), (text) => (text.trim() ? quote(text.trim()) : undefined)),
  names: (field, json) => listOf(json).every(isLine) && area(listOf(json), "names, with commas or on separate lines", (rows) => listJSON(names(rows))),
  secret: (field, json) => (isHidden(json) ? hiddenSecret(json) : widgets.text(field, json)),
  number: (field, json) => input(field, json && bare(json), guess),
  list: (field, json) => listOf(json).every(isLine) && area(listOf(json), "one on each line", quote),
  table: (field, json = "{}") => json[0] === "{" && area(
    [...members(json)].map(([key, value]) => `${/^[^\s="]+$/.test(key) ? key : quote(key)} = ${bare(value)}`),
    "name = value", (rows) => object(rows.map(tableRow))),
  any: (field, json) => input(field, json && bare(json), guess),
  numbers: (field, json) => area(listOf(json).map(String), "one on each line", (rows) => `[${rows.map(guess)}]`),
  on_success: (field, json, forms) => nestedRules(json, forms),
  cases: (field, json, forms) => nestedList(json, (add) => button("", "+ Add a case", () => add(new Map())), (options, changed) => ruleForm(caseForm, options, changed, forms)),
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

/** Returns a menu of rule types with a button. Only the button adds, since each arrow key changes the menu's choice. */
export function ruleAdder(forms, add) {
  const menu = h("select", { "aria-label": "Type of the rule to add" }, forms.map((form) => h("option", { value: form.type }, `${form.type}: ${form.help}`)));
  menu.addEventListener("input", (event) => event.stopPropagation()); // a choice is no change to the rule around it
  return h("div.adder", menu, button("", "+ Add a rule", singleClick(() => add(menu.value))));
}

function nestedRules(json, forms) {
  const adder = (add) => ruleAdder(forms, (type) => add(new Map([["type", quote(type)]])));
  return nestedList(json, adder, (options, changed) => [
    h("b", plain(options.get("type") ?? '""')),
    ruleForm(forms.find((form) => quote(form.type) === options.get("type")), options, changed, forms),
  ]);
}

/** Is a widget for a list of tables. What adder builds appends an item, and show draws one. */
function nestedList(json = "[]", adder, show) {
  const written = json[0] === "[" ? elements(json) : [json];
  if (written.some((item) => item[0] !== "{")) return false;
  const [items, list] = [written.map(members), h("ol.nested")];
  const control = h("div", list, adder((item) => edit(() => items.push(item))()));
  const changed = () => control.dispatchEvent(new Event("input"));
  const edit = (change) => () => {
    change();
    draw();
    changed();
  };
  const draw = () => fill(list, items.map((item, i) => h("li",
    button(".icon.remove", "✕", singleClick(edit(() => items.splice(i, 1))), { title: "Remove" }),
    button(".icon.up", "↑", singleClick(edit(() => items.splice(i - 1, 0, ...items.splice(i, 1)))), { title: "Move up", disabled: i === 0 }),
    show(item, changed))));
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
