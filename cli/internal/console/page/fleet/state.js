// What is known of the fleet: its latest picture, and a minute of totals.
import { ask } from "../api.js";

const KEPT = 60;

export const fleet = { title: "", picture: null, answers: false, absent: "", error: "", history: [] };

const listeners = [];

export const onPicture = (listener) => listeners.push(listener);

export const total = (processes, figure) => processes.reduce((sum, process) => sum + process[figure], 0);

const totals = ({ received, delivered, processes }) => ({ received, delivered, waiting: total(processes, "waiting"), dead: total(processes, "dead_letters") });

/** Asks for the picture. If none comes, the last one is kept. */
export async function refresh() {
  try {
    const { title, picture, absent = "" } = await ask("fleet");
    Object.assign(fleet, { title, absent, error: "", answers: Boolean(picture) });
    if (picture) Object.assign(fleet, { picture, history: [...fleet.history.slice(1 - KEPT), totals(picture)] });
  } catch (error) {
    Object.assign(fleet, { error: error.message, answers: false });
  }
  for (const listener of listeners) listener();
}
