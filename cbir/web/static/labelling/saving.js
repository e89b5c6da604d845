// Save changes in the order in which they were made, overwrite nothing unseen, and keep what undoes each.

import { send } from "../api.js";
import { noteSaved, photoOf } from "../grid/details.js";
import { library, refreshLibrary } from "../library.js";
import { redraw } from "../ui.js";
import { count, quoted } from "../words.js";

export const log = {
  /** {change, what, ...} for each step that can be undone. */
  history: [],
  /** {ids, change, why, retry} for what could not be saved. */
  failures: [],
  /** {change, id, held} for each photo that was left alone, since it holds a value that the user had not seen. */
  conflicts: [],
  notice: "",
};
let queue = Promise.resolve();
let waiting = 0;

export function inTurn(work) {
  waiting += 1;
  const done = queue.then(work).finally(() => {
    waiting -= 1;
    redraw();
  });
  queue = done.catch(() => {});
  return done;
}

addEventListener("beforeunload", (event) => (waiting || log.failures.length) && event.preventDefault());

/** They outlast a reload, and a new server on the same port. */
export function setFailures(failures) {
  log.failures = failures;
  sessionStorage.setItem(`unsaved ${library.path}`, JSON.stringify(failures));
  redraw();
}

export function recallFailures() {
  log.failures = JSON.parse(sessionStorage.getItem(`unsaved ${library.path}`)) ?? [];
  redraw();
}

export function retryFailures() {
  for (const failure of log.failures) {
    const { ids, change, retry } = failure;
    if (retry) retry(new Set(ids));
    else {
      dropFailures(ids);
      const values = Object.fromEntries(ids.map((id) => [id, change.values[id]]));
      inTurn(() => save({ ...change, values, confirmed: {} }, (photos) => `the waiting change to ${photos}`))
        .catch((error) => noteFailure({ ...failure, why: error.message }));
    }
  }
}

let failed = { of: undefined };
export function failedIds() {
  if (failed.of !== log.failures) failed = { of: log.failures, ids: new Set(log.failures.flatMap(({ ids }) => ids)) };
  return failed.ids;
}

export function noteFailure(failure) {
  dropFailures(failure.ids);
  setFailures([...log.failures, { ...failure, after: log.history.length }]);
  log.notice = "";
}

/** A later change to the same photos takes the place of one that failed. */
export function dropFailures(ids) {
  const superseded = new Set(ids);
  const trimmed = log.failures.map((each) => ({ ...each, ids: each.ids.filter((id) => !superseded.has(id)) }));
  setFailures(trimmed.filter((each) => each.ids.length));
}

/** Save a change, but for its conflicts, and let it be undone. `describe` is given how many photos, in words. */
export async function save(change, describe, more) {
  const undo = await write(change);
  log.notice = "";
  if (undo) record(undo, describe(photosOf(undo)), { source: change, ...more });
}

function photosOf({ values }) {
  const ids = Object.keys(values);
  return (ids.length === 1 && photoOf(Number(ids[0]))?.name) || count(ids.length, "photo");
}

export function record(undo, what, more) {
  log.history.push({ change: undo, what, ...more });
  const clashes = Object.entries(undo.case_clashes).map(([added, other]) => ` ${quoted(added)} differs from ${quoted(other)} only by case.`);
  log.notice = `Saved: ${what}, in ${quoted(undo.field)}.${clashes.join("")}`;
}

/** Undo the last step, and return it. If that fails, it stays the last. */
export async function undoLast() {
  const [step, failure] = [log.history.at(-1), log.failures.at(-1)];
  if (failure?.after >= log.history.length) {
    setFailures(log.failures.slice(0, -1));
    log.notice = `Discarded the change that was not saved, in ${quoted(failure.change.field)}.`;
    return undefined;
  }
  if (!step) {
    log.notice = "There is nothing to undo.";
    return undefined;
  }
  const redo = await write(step.change);
  log.history.pop();
  log.conflicts = log.conflicts.filter(({ change }) => change !== step.source);
  await step.onUndone?.();
  log.notice = redo ? `Undid: ${step.what}, in ${quoted(step.change.field)}.` : "";
  return { ...step, ids: new Set(Object.keys(redo?.values ?? {}).map(Number)) };
}

/** Overwrite the values that conflicted, which the user has now been shown. */
export function insist(conflicts) {
  return inTurn(async () => {
    for (const [change, own] of Map.groupBy(conflicts, (each) => each.change)) {
      const values = Object.fromEntries(own.map(({ id }) => [id, change.values[id]]));
      const expected = Object.fromEntries(own.map(({ id, held }) => [id, held]));
      await save({ ...change, values, expected, confirmed: {} }, (photos) => `overwriting ${photos}`);
    }
  });
}

export function dismissConflicts() {
  log.conflicts = [];
  redraw();
}

/** Return the change that undoes whatever could be saved, if anything could. */
async function write(change) {
  const [values, confirmed, conflicts] = [{ ...change.values }, { ...change.confirmed }, []];
  let undo;
  while (!undo && Object.keys(values).length) {
    try {
      undo = await send("PUT", "annotations", { ...change, values, confirmed });
    } catch (error) {
      if (!error.answer?.current || !change.expected) throw error;
      for (const [id, held] of Object.entries(error.answer.current)) {
        conflicts.push({ change, id: Number(id), held });
        delete values[id];
        delete confirmed[id];
      }
    }
  }
  const earlier = log.conflicts.filter((each) => each.change.field !== change.field || !(each.id in change.values));
  log.conflicts = [...earlier, ...conflicts];
  noteSaved(change.field, undo?.expected ?? {});
  refreshLibrary().catch(() => {}); // it is tried again soon
  return undo;
}
