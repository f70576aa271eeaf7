// Takes a silent node off the fleet's list, after asking.
import { call } from "../api.js";
import { button, counted, fill, h, notice, prose } from "../dom.js";
import { refresh } from "./state.js";

// A button outlives the card that it was built for, so the node is read from it at each click.
export function dismissButton({ name, instance, waiting, dead_letters: dead }) {
  return button(".dismiss", "Dismiss…", (event) => ask({ ...event.currentTarget.dataset }),
    { "data-name": name, "data-instance": instance, "data-held": waiting + dead, "aria-label": `Dismiss ${name}` });
}

function ask({ name, instance, held }) {
  const problem = h("div", { role: "alert" });
  const dialog = h("dialog", { "aria-label": `Dismiss ${name}`, onclose: () => dialog.remove() },
    h("strong", `Is ${name} gone for good?`),
    h("p", `It held ${counted(Number(held), "event")}, which will no longer count as at risk. If it ever reports again, it is listed again.`), problem,
    h("div.toolbar", button("", "Cancel", () => dialog.close()), button(".primary", "Dismiss", dismiss)));

  async function dismiss() {
    try {
      await call("dismiss", { name, instance });
      dialog.close();
      await refresh();
    } catch (error) {
      fill(problem, notice("bad", prose(error.message)));
    }
  }

  document.body.append(dialog);
  dialog.showModal();
}
