// A draft is one pipeline's rules as they stand in the page. Its view is the
// pipeline as the file has it now, and saved the rules that the changes began from.
import { members, object } from "./json.js";

export const NEW = -1;

const UNDO_STEPS = 100;

/** Returns a pipeline's name in the address. One that is only proposed goes by its route. */
export const keyOf = (view) => (view.route ? `route:${view.route}` : view.name);

export const sameRules = (a, b) => JSON.stringify(a) === JSON.stringify(b);

const editable = (json, origin) => ({ origin, options: members(json) });

const snapshot = ({ saved, rules }) => ({ saved, rules: rules.map(({ origin, options }) => ({ origin, options: new Map(options) })) });

export function newDraft(view) {
  const draft = { view, saved: view.rules, rules: view.rules.map(editable), history: [] };
  draft.recorded = snapshot(draft);
  return draft;
}

export const isUntouched = (draft, rule) => object(rule.options) === object(members(draft.saved[rule.origin] ?? "{}"));

export const isDirty = (draft) => draft.rules.length !== draft.saved.length || draft.rules.some((rule, i) => rule.origin !== i || !isUntouched(draft, rule));

/** Reports whether the file's rules are no longer those that the changes began from. */
export const isBehind = (draft) => !sameRules(draft.saved, draft.view.rules);

export const request = ({ view, rules }) => ({
  pipeline: view.name, route: view.route, version: view.version, rules: rules.map(({ origin, options }) => ({ origin, json: object(options) })),
});

/** Makes the change just made one that can be undone. Typing in one control is one change. */
export function record(draft, control) {
  if (!control || control !== draft.control) draft.history = [...draft.history.slice(1 - UNDO_STEPS), draft.recorded];
  Object.assign(draft, { recorded: snapshot(draft), control });
}

export function undo(draft) {
  const recorded = draft.history.pop();
  Object.assign(draft, snapshot(recorded), { recorded, control: null });
}

/** Gives the draft the file's rules. */
export function reset(draft) {
  Object.assign(draft, { saved: draft.view.rules, rules: draft.view.rules.map(editable) });
}

/** Returns the draft's changes made to the rules of view. A rule that both have changed is kept in both forms. */
export function merged(draft, view) {
  const unmatched = [...view.rules];
  const places = draft.saved.map((json) => {
    const place = unmatched.indexOf(json);
    if (place >= 0) unmatched[place] = null;
    return place < 0 ? NEW : place;
  });
  const rules = draft.rules
    .filter((rule) => !isUntouched(draft, rule) || places[rule.origin] !== NEW)
    .map(({ origin, options }) => ({ origin: places[origin] ?? NEW, options: new Map(options) }));
  unmatched.forEach((json, origin) => {
    const predecessor = rules.findLastIndex((rule) => rule.origin !== NEW && rule.origin < origin);
    if (json) rules.splice(predecessor + 1, 0, editable(json, origin));
  });
  return { saved: view.rules, rules };
}

/** Returns the drafts for the file's pipelines. None that has changes is dropped, even if its pipeline is gone. */
export function reconcile(drafts, views) {
  const keys = views.map(keyOf);
  const left = [...drafts.values()].filter((draft) => !keys.includes(keyOf(draft.view)));
  const next = new Map(views.map((view) => {
    const renamed = left.findIndex((draft) => !draft.view.route === !view.route && sameRules(draft.saved, view.rules));
    const draft = drafts.get(keyOf(view)) ?? (renamed >= 0 ? left.splice(renamed, 1)[0] : newDraft(view));
    Object.assign(draft, { view, gone: false });
    if (!isDirty(draft) && isBehind(draft)) {
      reset(draft);
      draft.recorded = snapshot(draft);
    }
    return [keyOf(view), draft];
  }));
  for (const draft of left.filter(isDirty)) next.set(keyOf(draft.view), Object.assign(draft, { gone: true }));
  return next;
}
