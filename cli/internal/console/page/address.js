// What a view shows is kept in the address, as #/view/path?parameters, so that it survives a reload.
import { link } from "./dom.js";

/** Returns the parts of the address's path, and its parameters. */
export function readAddress() {
  const [, path, parameters] = location.hash.match(/^([^?]*)\??(.*)/);
  const decode = (part) => new URLSearchParams(`part=${part}`).get("part"); // which, unlike decodeURIComponent, takes any text
  return [path.split("/").slice(1).map(decode), Object.fromEntries(new URLSearchParams(parameters))];
}

/** Returns the address of a view of one node of a fleet. */
export const nodeLink = (name, view = link("overview")) => `node.html?${new URLSearchParams({ node: name })}${view}`;

/** Changes the address without showing the view anew. Empty parameters are left out. */
export function writeAddress(path, parameters = {}) {
  const text = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  history.replaceState(null, "", link(...path) + (text && `?${text}`));
}
