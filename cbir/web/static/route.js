// The address holds the page and its settings, so Back and bookmarks work.

import { queryString } from "./api.js";
import { redraw } from "./ui.js";

const FILTERS = ["folder", "taken", "where", "with", "label", "without", "low", "high"];

export function current() {
  const [, page, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  return { page: page ?? "browse", settings: Object.fromEntries(new URLSearchParams(query)) };
}

/** The address of what lies under the larger view. */
export function listAddress(changes) {
  const { page, settings } = current();
  return hashOf(page, { ...settings, view: undefined, ...changes });
}

/** The larger view is a step of its own only while it is open: Back from the next page leads to the grid. */
export function visit(hash, state) {
  if (current().settings.view || hash === location.hash) history.replaceState(null, "", hash);
  else history.pushState(state, "", hash);
  redraw();
}

export const go = (page, settings = {}) => visit(hashOf(page, settings), { fromGrid: Boolean(settings.view) });

export function adjust(changes) {
  const { page, settings } = current();
  go(page, { ...settings, view: undefined, ...changes });
}

export function noteViewed(id) {
  const { page, settings } = current();
  if (settings.view) history.replaceState(history.state, "", hashOf(page, { ...settings, view: id }));
}

export function closeView() {
  if (!history.state?.fromGrid) return adjust({});
  // Going back takes a moment, in which keys must already act on the grid.
  history.replaceState(null, "", listAddress());
  redraw();
  history.back();
}

export const filterSettings = (settings) => Object.fromEntries(FILTERS.map((name) => [name, settings[name]]));

/** Search for an image alone, keeping the settings of any search that is on show. */
export function searchFor(example) {
  const { page, settings } = current();
  const { space, k, epsilon } = settings;
  go("search", page === "search" ? { space, k, epsilon, ...filterSettings(settings), ...example } : example);
}

const hashOf = (page, settings) => `#/${page}?${queryString(settings)}`;

history.scrollRestoration = "manual"; // each grid finds its own place again
addEventListener("popstate", redraw);
addEventListener("hashchange", redraw);
