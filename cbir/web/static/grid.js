// Photos in justified rows, in their true proportions. Arrow keys move between them.

import { get, thumbnail } from "./api.js";
import { h } from "./dom.js";
import { searchFor } from "./route.js";
import { view } from "./viewer.js";

const PAGE = 150; // photos in a request; more need fewer requests, but delay the first screen
const FETCH_AHEAD = "1200px"; // farther hides the wait better, but fetches photos that may never be seen
const NEARBY = 60; // tiles searched for the next row; more allow for wider rows, and measure more tiles

/** One photo. `action` is what a click does; the corner button does the other thing. */
export function tile(photo, { caption, action = "view", onclick } = {}) {
  const actions = { view: () => view(photo), search: () => searchFor({ id: photo.id }) };
  const other = action === "view" ? "search" : "view";
  const shape = Math.min(3, Math.max(0.5, photo.width / photo.height));
  const element = h(".tile", { "--shape": shape },
    h("button.photo", { title: photo.name, tabIndex: -1, onclick: onclick ?? actions[action] },
      h("img", { src: thumbnail(photo.id), alt: photo.name, loading: "lazy", draggable: false })),
    h("button.corner", { tabIndex: -1, onclick: actions[other] }, other === "view" ? "View" : "Similar"),
    caption && h(".caption", {}, caption));
  element.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey) return;
    if (event.key === "v") actions.view();
    if (event.key === "s") actions.search();
  };
  element.photo = photo;
  return element;
}

export function grid(tiles) {
  tiles[0]?.firstChild.removeAttribute("tabindex");
  return h(".grid", { onkeydown: move }, tiles);
}

/** A grid of the library that fetches more as it is scrolled. */
export async function endlessGrid(filters, options = () => ({})) {
  const page = (offset) => get("images", { ...filters, offset, limit: PAGE });
  const tiles = ({ photos }) => photos.map((photo) => tile(photo, options(photo)));
  const first = await page(0);
  const element = grid(tiles(first));
  const watcher = new IntersectionObserver(async (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    const more = tiles(await page(element.children.length));
    element.append(...more);
    if (more.length) watcher.observe(more.at(-1));
  }, { rootMargin: FETCH_AHEAD });
  if (first.total > first.photos.length) watcher.observe(element.lastChild);
  return { total: first.total, element };
}

function move(event) {
  const tiles = [...document.querySelectorAll("main .tile")];
  const from = event.target.closest(".tile");
  const place = tiles.indexOf(from);
  const to = {
    ArrowLeft: () => tiles[place - 1],
    ArrowRight: () => tiles[place + 1],
    ArrowUp: () => inNextRow(from, tiles.slice(Math.max(0, place - NEARBY), place).reverse()),
    ArrowDown: () => inNextRow(from, tiles.slice(place + 1, place + NEARBY)),
  }[event.key]?.();
  if (!to || event.altKey) return;
  event.preventDefault();
  to.firstChild.focus();
}

/** Return the tile that lies most nearly above or below `from`, in the first other row of `candidates`. */
function inNextRow(from, candidates) {
  const box = (element) => element.getBoundingClientRect();
  const middle = (element) => box(element).left + box(element).width / 2;
  const level = (a, b) => Math.abs(box(a).top - box(b).top) < 4;
  const next = candidates.find((each) => !level(each, from));
  if (!next) return undefined;
  const offset = (each) => Math.abs(middle(each) - middle(from));
  return candidates.filter((each) => level(each, next)).sort((a, b) => offset(a) - offset(b))[0];
}
