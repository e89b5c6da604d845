// What the library holds. It is fetched again whenever this page, or anything else, changes it.

import { poll } from "./api.js";
import { outdateDetails } from "./grid/details.js";
import { pause, redraw } from "./ui.js";

const POLL_MS = 2000;

/** The answer to /api/library, and the `version` that it is of. */
export const library = { fields: [] };
let queue = Promise.resolve();

/** When this resolves, `library` shows every change that was saved before the call. */
export function refreshLibrary() {
  return (queue = queue.catch(() => {}).then(fetchIfChanged));
}

async function fetchIfChanged() {
  const version = await poll("version");
  if (version === library.version) return;
  if (library.version) outdateDetails();
  Object.assign(library, await poll("library"), { version, error: undefined });
  redraw();
}

export async function followLibrary() {
  for (;;) {
    if (!document.hidden || !library.version) await refreshLibrary().catch(noteFailure);
    await pause(POLL_MS);
  }
}

function noteFailure(error) {
  library.error = error;
  redraw();
}

/** Return a function that reads a value which this browser keeps for this library, and one that sets it. */
export function remembered(name) {
  const key = JSON.stringify([library.path, name]);
  return [() => JSON.parse(localStorage.getItem(key)) ?? undefined, (value) => localStorage.setItem(key, JSON.stringify(value))];
}
