// Elements are only ever built here, and every string becomes a text node.

const SVG_TAGS = new Set(["svg", "path"]);

/** h("a.big", { href, onclick }, ...children) builds an element. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replaces an element's children. Lists are flattened and absent values skipped. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Is fill, but keeps the elements that are there, with their focus, selection and listeners. */
export function update(element, ...children) {
  adopt(element, fill(document.createDocumentFragment(), children));
}

function adopt(old, wanted) {
  const children = [...wanted.childNodes];
  while (old.childNodes.length > children.length) old.lastChild.remove();
  children.forEach((child, i) => {
    const had = old.childNodes[i];
    if (!had) old.append(child);
    else if (had.nodeName !== child.nodeName) had.replaceWith(child);
    else if (child instanceof Text) had.data === child.data || (had.data = child.data);
    else {
      for (const name of had.getAttributeNames()) child.hasAttribute(name) || had.removeAttribute(name);
      for (const { name, value } of child.attributes) had.getAttribute(name) === value || had.setAttribute(name, value);
      adopt(had, child);
    }
  });
}

export const link = (...path) => "#/" + path.map(encodeURIComponent).join("/");

export const button = (selector, label, onclick, attributes = {}) => h("button" + selector, { type: "button", onclick, ...attributes }, label);

/** Ignores the second click of a double click, which would land on the item that has moved under the pointer. */
export const singleClick = (listener) => (event) => event.detail > 1 || listener(event);

export const labelled = (text, control, selector = "") => h("label.control" + selector, h("span", text), control);

export const empty = (title, ...text) => h("div.empty", h("strong", title), h("p", ...text));

/** Returns a message of the node's, with what it puts in backticks as code. */
export const prose = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", part) : part));

export const notice = (level, ...content) => h("div.notice." + level, ...content);

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export const count = (n) => whole.format(n);

export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export const perSecond = (n) => (n === undefined ? "–" : `${n > 0 && n < 10 ? n.toFixed(1) : count(n)}/s`);

export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), units.length - 1);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power]}`;
}

export function duration(seconds) {
  const [unit, length] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.floor(seconds / length)} ${unit}`;
}

export const dateTime = (time) => new Date(time).toLocaleString("sv");
