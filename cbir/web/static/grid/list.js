// A list of photos and the user's place in it: the current photo, the selection, and the scroll.
// Each item has an `id` and a `shape`, and may have a `section`.

import { redraw } from "../ui.js";

export const hasPlace = (name) => Boolean(JSON.parse(sessionStorage.getItem(name))?.anchor);

/** The photos that an undo has restored in a list that is not on show, by its name. */
export const awaited = new Map();

export class PhotoList {
  items = [];
  places = new Map();
  selected = new Set();
  /** The photos whose change is on its way. */
  saving = new Set();
  /** What has left the list or come back, and when. A list that was fetched earlier does not know of it. */
  moves = new Map();
  /** The id of the current photo. */
  cursor;
  /** The first photo on the screen, and how far its top is from the screen's. */
  anchor;
  /** Whether the grid has yet to scroll to the current photo, and whether to give it the keyboard too. */
  reveal = false;
  focus = false;
  isCursorInView = true;

  constructor(name) {
    this.name = name;
    Object.assign(this, JSON.parse(sessionStorage.getItem(name)));
  }

  rememberPlace() {
    const { cursor, anchor, reveal } = this;
    sessionStorage.setItem(this.name, JSON.stringify({ cursor, anchor, reveal }));
  }

  setItems(fetched, asOf = 0) {
    if (fetched === this.fetched) return;
    this.fetched = fetched;
    for (const [id, { at }] of this.moves) if (at < asOf) this.moves.delete(id);
    this.#arrange();
    if (awaited.has(this.name)) this.returnTo(...awaited.get(this.name));
    awaited.delete(this.name);
  }

  /** Make these the photos that the next key acts on. */
  returnTo(items, hadLeft) {
    if (hadLeft) this.setPresent(items, true);
    const here = items.filter(({ id }) => this.places.has(id));
    this.selected = new Set(here.length > 1 ? here.map(({ id }) => id) : []);
    this.cursor = undefined;
    this.moveTo(this.places.get(here[0]?.id));
  }

  get place() {
    return this.places.get(this.cursor);
  }

  get current() {
    return this.items[this.place];
  }

  moveTo(place, { extend = false } = {}) {
    const item = this.items[place];
    if (!item) return;
    if (extend) this.select(this.#between(this.place ?? place, place), true);
    Object.assign(this, { cursor: item.id, reveal: true, focus: true, isCursorInView: true });
    redraw();
  }

  toggle(place, extend) {
    const { id } = this.items[place];
    if (extend && this.place !== undefined) this.select(this.#between(this.place, place), true);
    else this.select([{ id }], !this.selected.has(id));
    Object.assign(this, { cursor: id, isCursorInView: true });
  }

  select(items, isSelected) {
    for (const { id } of items) this.selected[isSelected ? "add" : "delete"](id);
    redraw();
  }

  /** The selected photos, or else the current one. One that was scrolled away from is first brought back. */
  chosen() {
    if (this.selected.size) return this.items.filter(({ id }) => this.selected.has(id));
    if (this.isCursorInView) return this.current ? [this.current] : [];
    this.moveTo(this.place);
    return [];
  }

  /** Move on from photos that are about to leave, so that the next key is for the next photo. */
  passOver(items) {
    const isFree = ({ id }) => !this.saving.has(id);
    const first = this.places.get(items[0].id);
    const next = this.items.findIndex((item, place) => place > first && isFree(item));
    this.moveTo(next >= 0 ? next : this.items.findLastIndex(isFree));
  }

  setPresent(items, isPresent) {
    for (const item of items) this.moves.set(item.id, { item, isPresent, at: performance.now() });
    this.#arrange();
    redraw();
  }

  #between(one, other) {
    return this.items.slice(Math.min(one, other), Math.max(one, other) + 1);
  }

  #arrange() {
    const before = this.place;
    this.items = this.fetched;
    if (this.moves.size) {
      const ids = new Set(this.fetched.map(({ id }) => id));
      const returned = [...this.moves.values()].filter(({ item }) => !ids.has(item.id)).map(({ item }) => item);
      this.items = [...returned, ...this.fetched].filter(({ id }) => this.moves.get(id)?.isPresent ?? true);
    }
    this.places = new Map();
    this.items.forEach(({ id }, place) => this.places.set(id, place));
    for (const id of this.selected) if (!this.places.has(id)) this.selected.delete(id);
    if (this.place === undefined && before !== undefined) this.cursor = (this.items[before] ?? this.items.at(-1))?.id;
  }
}
