// The address holds the page and its settings, so Back and bookmarks work.

import { queryString } from "./api.js";

export function current() {
  const [, page, query] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  return { page: page ?? "browse", settings: Object.fromEntries(new URLSearchParams(query)) };
}

export function go(page, settings = {}) {
  location.hash = `/${page}?${queryString(settings)}`;
}

export function adjust(changes) {
  const { page, settings } = current();
  go(page, { ...settings, ...changes });
}

export const redraw = () => dispatchEvent(new Event("redraw"));

/** Search for an image alone, keeping the settings of any search that is on show. */
export function searchFor(example) {
  const { page, settings } = current();
  const { space, k, epsilon, taken, where } = page === "search" ? settings : {};
  go("search", { space, k, epsilon, taken, where, ...example });
}
