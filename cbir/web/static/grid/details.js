// The names, sizes and values of photos, fetched by id as they come near the screen. Only the latest are kept.

import { poll } from "../api.js";
import { pause, redraw } from "../ui.js";

const MOST_KEPT = 3000;
const AT_ONCE = 400; // ids in a request
const RETRY_MS = 1000;

const kept = new Map();
const lacking = new Set();
let generation = 0;
let isFetching = false;

/** Return a photo, undefined while it is on its way, or null if the library no longer has it. */
export function photoOf(id) {
  const entry = kept.get(id);
  if (entry?.generation !== generation) {
    lacking.add(id);
    if (!isFetching) fetchLacking();
  }
  return entry?.photo;
}

export function keep(id, photo, asOf = generation) {
  const seen = kept.get(id)?.seen;
  kept.delete(id); // so that it becomes the newest
  kept.set(id, { photo, seen, generation: asOf });
  if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
}

/** Have what is on show fetched again. It stays on show meanwhile. */
export function outdateDetails() {
  generation += 1;
  redraw();
}

/** Note that the user has a photo's values before them. Only such values may be overwritten. */
export function noteSeen(photo) {
  kept.get(photo.id).seen = photo.annotations;
}

export const seenValue = (id, field) => kept.get(id)?.seen?.[field] ?? null;

export function noteSaved(field, values) {
  for (const [id, value] of Object.entries(values)) {
    const entry = kept.get(Number(id));
    if (!entry?.photo) continue;
    const { [field]: _, ...others } = entry.photo.annotations;
    entry.seen = value === null ? others : { ...others, [field]: value };
    entry.photo = { ...entry.photo, annotations: entry.seen };
  }
  outdateDetails(); // identical files have changed too
}

async function fetchLacking() {
  isFetching = true;
  await null; // let the rest of this drawing ask too
  const [ids, asOf] = [[...lacking].slice(0, AT_ONCE), generation];
  try {
    const found = new Map((await poll("photos", { id: ids })).map((photo) => [photo.id, photo]));
    // An answer that a save has overtaken would bring the old value back.
    for (const id of ids) if (asOf === generation || !kept.has(id)) keep(id, found.get(id) ?? null, asOf);
  } catch {
    await pause(RETRY_MS);
  }
  lacking.clear(); // the next drawing asks again for whatever it still needs
  isFetching = false;
  redraw();
}
