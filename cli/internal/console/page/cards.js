// The cards of a node's or a fleet's topology, and the lines between them.
import { h, update } from "./dom.js";

export const row = (label, ...value) => h("div.row", h("span", label), h("b", ...value));

export function card(id, level, title, kind, speed, ...body) {
  return h("article.part." + level, { "data-part": id }, h("div.title", title, h("span.kind", kind), h("span.rate", speed)), body);
}

/** Draws into svg a line for each { from, to, flowing, guessed }, once the cards are laid out. */
export function drawLines(svg, lines) {
  const origin = svg.getBoundingClientRect();
  const cards = new Map([...svg.parentNode.querySelectorAll("[data-part]")].map((card) => [card.dataset.part, card]));
  update(svg, lines.map(({ from, to, flowing, guessed }) => {
    const [a, b] = [cards.get(from).getBoundingClientRect(), cards.get(to).getBoundingClientRect()];
    const [x1, y1, x2, y2] = [a.right - origin.x, a.y + a.height / 2 - origin.y, b.x - origin.x, b.y + b.height / 2 - origin.y];
    const middle = (x1 + x2) / 2;
    const state = cards.get(to).matches(".bad, :has(.step.bad)") ? "bad" : flowing ? "flowing" : "";
    return h(`path.${state}.${guessed ? "guessed" : ""}`, { d: `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}m-6 -4l6 4l-6 4` });
  }));
}
