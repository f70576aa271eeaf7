// Shows the view that the address names.
import { readAddress } from "./address.js";
import { takeToken } from "./api.js";

/** Builds each view in the section of its name, and returns a function that begins to show them. */
export function navigation(builders) {
  const views = new Map(Object.entries(builders).map(([id, build]) => [id, build(document.getElementById(id))]));

  function navigate() {
    takeToken();
    const [[wanted, ...path], parameters] = readAddress();
    const current = views.has(wanted) ? wanted : "overview";
    for (const [id, view] of views) {
      document.getElementById(id).hidden = id !== current;
      document.querySelector(`header nav [href="#/${id}"]`).ariaCurrent = id === current ? "page" : null;
      if (id !== current) view.hide?.();
    }
    views.get(current).show(path, parameters);
  }

  return () => {
    addEventListener("hashchange", navigate);
    navigate();
  };
}
