// Save labels and scores without overwriting any that the user has not seen.

import { send, thumbnail } from "./api.js";
import { count, fill, h, shown } from "./dom.js";

const heading = h("b");
const list = h("ul");
const dismiss = h("button", { "aria-label": "Dismiss", onclick: clearConflicts }, "×");
/** The photos that were left alone. They stay listed until the user has dealt with them. */
export const conflicts = h("div", { id: "conflicts", role: "alert", hidden: true }, heading, dismiss, list);

/**
 * Save a change, except for the photos that no longer hold its `expected` values.
 * Return the change that undoes it, if anything was saved, and what those photos hold now.
 */
export async function save(change) {
  const values = { ...change.values };
  const confirmed = { ...change.confirmed };
  const current = {};
  while (Object.keys(values).length) {
    try {
      return { undo: await send("PUT", "annotations", { ...change, values, confirmed }), current };
    } catch (error) {
      if (!error.answer?.current) throw error;
      Object.assign(current, error.answer.current);
      for (const id of Object.keys(current)) {
        delete values[id];
        delete confirmed[id];
      }
    }
  }
  return { current };
}

/** List the photos that `save` left alone. `insist` is given a change that overwrites one. */
export function showConflicts(change, current, photos, insist) {
  for (const photo of photos.filter(({ id }) => id in current)) {
    const [held, wanted] = [current[photo.id], change.values[photo.id]];
    const onclick = () => {
      row.remove();
      recount();
      insist({ ...change, values: { [photo.id]: wanted }, expected: { [photo.id]: held }, confirmed: {} });
    };
    const row = h("li", {},
      h("img", { src: thumbnail(photo.id), alt: "", loading: "lazy" }),
      h("span", { title: photo.path }, photo.name,
        held === null ? ` now has no ${change.field}` : [` now has the ${change.field} `, h("b", {}, shown(held))]),
      h("button", { onclick }, wanted === null ? "Clear it" : `Change to ${shown(wanted)}`));
    list.append(row);
  }
  recount();
}

function clearConflicts() {
  fill(list);
  recount();
}

function recount() {
  fill(heading, `Not saved: ${count(list.children.length, "photo")} had changed meanwhile`);
  conflicts.hidden = !list.children.length;
}
