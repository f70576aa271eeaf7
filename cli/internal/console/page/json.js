// JSON is handled as text: JSON.parse would round big numbers and reorder keys.
import { h } from "./dom.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|[[\]{},:]|[^\s"[\]{},:]+/g;

export function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Returns a Map from each key of a valid JSON object to its value's text. */
export function members(text) {
  const found = new Map();
  let depth = 0, key, value = "";
  for (const token of text.match(TOKEN)) {
    if (token === "}" || token === "]") depth--;
    if (depth === 0 || (depth === 1 && token === ",")) {
      if (key !== undefined) found.set(key, value);
      key = undefined;
      value = "";
    } else if (key === undefined) key = JSON.parse(token);
    else if (value || token !== ":") value += token;
    if (token === "{" || token === "[") depth++;
  }
  return found;
}

/** Returns the text of each element of a valid JSON list. */
export function elements(text) {
  const found = [""];
  let depth = 0;
  for (const token of text.match(TOKEN).slice(1, -1)) {
    if (depth === 0 && token === ",") found.push("");
    else found[found.length - 1] += token;
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
  }
  return found.filter(Boolean);
}

/** Is the reverse of members. */
export const object = (entries) => `{${[...entries].map(([key, value]) => `${JSON.stringify(key)}:${value}`).join(",")}}`;

/** Returns a string's content, and any other value as it is. */
export const plain = (value) => (value[0] === '"' ? JSON.parse(value) : value);

// Characters that would hide or reorder the text around them.
const UNSEEN = /[\u007f-\u009f\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g;

export const visible = (text) => text.replace(UNSEEN, (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));

const value = (text) => h(text[0] === '"' ? "span.string" : "span.literal", visible(text));

const pair = (key, text) => [h("span.key", visible(JSON.stringify(key).slice(1, -1))), " ", value(text)];

/** Shows an event's fields. One that was cut for its length is shown as text. */
export function fields(event) {
  if (!isJSON(event)) return h("div.event", visible(event), h("span.tag.warn", "cut for display"));
  return h("div.event", [...members(event)].map(([key, text]) => [h("span.field", pair(key, text)), " "]));
}

/** Shows the fields that differ between two events. */
export function difference(before, after) {
  if (!isJSON(before) || !isJSON(after)) return fields(after);
  const [old, now] = [members(before), members(after)];
  const changed = [...new Set([...old.keys(), ...now.keys()])].filter((key) => old.get(key) !== now.get(key));
  return h("div.event.difference", changed.map((key) => [
    old.has(key) && h("del", pair(key, old.get(key))),
    now.has(key) && h("ins", pair(key, now.get(key))),
  ]));
}
