import { build, get, getPrepared, showError, thumbnail } from "../api.js";
import { count, empty, fill, h, isTyping, key, menu, shown, tabs } from "../dom.js";
import { grid, tile } from "../grid.js";
import { adjust } from "../route.js";
import { conflicts, save, showConflicts } from "../saving.js";

const LISTS = [["useful", "Most useful"], ["open", "Suggestions"], ["suspect", "Suspect"]];
// Photos in a list. A longer one needs fewer reloads, but its suggestions go stale as values are set.
const LIMITS = { useful: 40, open: 500, suspect: 100 };
const DIGITS = "1234567890"; // the keys of the first ten shortcuts
const history = [];

export async function label(settings, whole, signal) {
  const library = { ...whole, fields: whole.fields.filter(({ kind }) => kind !== "keywords") };
  const name = settings.field ?? library.fields[0]?.name ?? "label";
  const blank = { name, kind: settings.kind ?? (name === "score" ? "score" : "label"), given: 0, labels: [] };
  const field = library.fields.find((each) => each.name === name) ?? blank;
  const page = new LabelPage(field, settings.list ?? "useful", library);
  addEventListener("keydown", (event) => page.press(event), { signal });
  await page.reload();
  return [page.toolbar(), page.sheet, page.dock];
}

/** A list of photos to annotate, the selection, and the bar that acts on it. */
class LabelPage {
  sheet = h(".sheet");
  meter = h("span.aside");
  chips = h(".chips");
  voters = h(".voters");
  notice = h("div", { role: "status" });
  selection = h("b");
  tiles = [];
  shortcuts = [];

  constructor(field, list, library) {
    Object.assign(this, { field, list, library, scoring: field.kind === "score" });
    this.input = h("input", this.scoring
      ? { type: "number", step: "any", placeholder: "Score", "aria-label": "Score" }
      : { placeholder: "Type a label", "aria-label": "Label" });
    const onsubmit = (event) => {
      event.preventDefault();
      const typed = this.input.value.trim();
      if (typed) this.setValues(this.chosen(), () => (this.scoring ? Number(typed) : typed));
      this.input.value = "";
    };
    this.dock = h(".dock", {}, conflicts, this.notice, this.voters, this.chips, h(".row", {},
      this.selection,
      h("form", { onsubmit }, this.input, key("L")),
      h("button.primary", { onclick: () => this.accept(this.chosen()) }, "Accept", key("A")),
      list === "suspect" && h("button", { onclick: () => this.keep(this.chosen()) }, "Keep", key("K")),
      h("button", { onclick: () => this.undo() }, "Undo", key("Z")),
      h("button", { onclick: () => this.reload() }, "Refresh", key("R")),
      h("span.aside.hint", {}, "Arrows move, Space selects, Shift extends, V views")));
  }

  toolbar() {
    const names = [...new Set([...this.library.fields.map(({ name }) => name), this.field.name, "label", "score"])];
    const choose = (chosen) => {
      const field = chosen || prompt("Name of the new field of labels")?.trim().toLowerCase();
      if (field) adjust({ field });
    };
    return h(".toolbar", {},
      menu("Field", [...names.map((name) => [name, name]), ["", "New…"]], this.field.name, choose),
      tabs(LISTS, this.list, (list) => adjust({ list })),
      this.meter);
  }

  /** Suggestions come from the best space that is ready, so they go on if one cannot be built. */
  async prepare() {
    const tryToBuild = async (space) => {
      try {
        await build(space);
        return true;
      } catch (error) {
        if (error.status !== 409) showError(error.message); // 409: a build is running in the background
        return false;
      }
    };
    const ready = await Promise.all(this.library.begun.map(tryToBuild));
    if (!ready.includes(true)) await tryToBuild("appearance");
  }

  async reload() {
    await this.prepare();
    const asked = { field: this.field.name, which: this.list, limit: LIMITS[this.list] };
    const found = await getPrepared("suggestions", asked, () => this.prepare());
    const grouped = this.list === "open" && !this.scoring;
    if (grouped) found.sort((a, b) => b.confidence - a.confidence);
    const groupOf = (each) => (grouped ? each.suggestion.value : null);
    const groups = [...Map.groupBy(found.map((each) => this.tile(each)), groupOf)];
    this.tiles = groups.flatMap(([, tiles]) => tiles);
    fill(this.sheet, groups.map(([value, tiles]) => h("section", {},
      value !== null && h("h2", {}, value, h("small", {}, " surest first"),
        h("button", { onclick: () => this.accept(tiles.filter((each) => each.isConnected)) }, "Accept all")),
      grid(tiles))));
    if (!found.length) {
      fill(this.sheet, this.list === "suspect"
        ? empty("Nothing looks wrong", "Values that their neighbours disagree with appear here.")
        : empty("All done", `Every photo has a value in “${this.field.name}”.`));
    }
    await this.refreshCounts();
    setTimeout(() => {
      if (!document.activeElement.closest("header form")) this.tiles[0]?.firstChild.focus({ preventScroll: true });
    });
  }

  tile(suggestion) {
    const { photo } = suggestion;
    // Only the Suspect list shows a photo's own value, so only there may one be replaced.
    const seen = this.list === "suspect" ? photo.annotations[this.field.name] ?? null : null;
    const caption = this.caption(suggestion, seen);
    const element = tile(photo, { caption, action: "select", onclick: (event) => this.select(element, event.shiftKey) });
    element.firstChild.ariaPressed = false;
    element.onpointerenter = element.firstChild.onfocus = () => this.showVoters(suggestion);
    return Object.assign(element, { suggestion, seen });
  }

  /** Return the suggested value and how sure it is, after the value that it would replace. */
  caption({ value, confidence, uncertainty }, seen) {
    if (value === null) return null;
    const parts = [h("b", {}, shown(value)), " "];
    if (seen !== null) parts.unshift(`${shown(seen)} → `);
    if (!this.scoring) parts.push(`${Math.round(100 * confidence)}%`);
    else if (uncertainty !== null) parts.push(`± ${shown(uncertainty)}`);
    return parts;
  }

  showVoters({ voters }) {
    fill(this.voters, voters.length > 0 && h("span", {}, "Voters"), voters.map(({ id, value, weight }) =>
      h("figure", {}, h("img", { src: thumbnail(id), alt: "" }), h("figcaption", {}, `${Math.round(100 * weight)}% ${shown(value)}`))));
  }

  async refreshCounts() {
    const library = await get("library");
    this.field = library.fields.find(({ name }) => name === this.field.name) ?? this.field;
    fill(this.meter, h("progress", { max: library.images, value: this.field.given }),
      ` ${shown(this.field.given)} of ${count(library.images, "photo")}`);
    if (this.scoring) {
      this.shortcuts = [1, 2, 3, 4, 5];
    } else {
      // A label keeps its key for as long as the page is open.
      const labels = this.field.labels.map(([name]) => name);
      this.shortcuts = [...new Set([...this.shortcuts, ...labels])];
    }
    fill(this.chips, this.shortcuts.map((value, n) =>
      h("button", { onclick: () => this.setValues(this.chosen(), () => value) }, n < DIGITS.length && key(DIGITS[n]), value)));
    this.countSelected();
  }

  /** The selected photos, or else the one under the keyboard. */
  chosen() {
    const selected = this.selected();
    return selected.length ? selected : this.tiles.filter((each) => each === this.focused());
  }

  selected() {
    return this.tiles.filter((each) => each.firstChild.ariaPressed === "true");
  }

  /** Return the tile that has the keyboard, or had it last, and remember it. */
  focused() {
    this.lastFocused = document.activeElement.closest(".tile") ?? this.lastFocused;
    return this.lastFocused;
  }

  select(element, extend) {
    const ends = [this.tiles.indexOf(element), this.tiles.indexOf(this.anchor)].sort((a, b) => a - b);
    if (extend && ends[0] >= 0) this.mark(this.tiles.slice(ends[0], ends[1] + 1), true);
    else this.mark([element], element.firstChild.ariaPressed !== "true");
    this.anchor = element;
  }

  mark(tiles, selected) {
    for (const each of tiles) each.firstChild.ariaPressed = selected;
    this.countSelected();
  }

  countSelected() {
    fill(this.selection, `${this.selected().length} selected`);
  }

  accept(tiles) {
    return this.setValues(tiles.filter((each) => each.suggestion.value !== null), (each) => each.suggestion.value);
  }

  keep(tiles) {
    return this.setValues(tiles.filter((each) => each.seen !== null), (each) => each.seen);
  }

  /** Photos leave the list at once, so that the next key press is for the next photo. */
  async setValues(tiles, valueOf) {
    if (!tiles.length) return;
    const place = this.tiles.indexOf(tiles[0]);
    this.tiles = this.tiles.filter((each) => !tiles.includes(each));
    for (const each of tiles) each.remove();
    (this.tiles[place] ?? this.tiles.at(-1))?.firstChild.focus();
    const values = Object.fromEntries(tiles.map((each) => [each.photo.id, valueOf(each)]));
    const expected = Object.fromEntries(tiles.map((each) => [each.photo.id, each.seen]));
    // A suspect that is given the value that it has is confirmed, and does not come back.
    const confirmed = Object.fromEntries(Object.entries(values).filter(([id, value]) => value === expected[id]));
    const change = { field: this.field.name, kind: this.field.kind, values, expected, confirmed };
    await this.commit(change, tiles.map((each) => each.photo)).catch(async (error) => {
      await this.reload();
      throw error;
    });
    await (this.tiles.length ? this.refreshCounts() : this.reload());
  }

  /** A change enters the history at once, so that Undo never passes over one that is on its way. */
  async commit(change, photos) {
    const entry = { photos, saved: this.write(change, photos) };
    history.push(entry);
    let undo;
    try {
      undo = await entry.saved;
    } finally {
      if (!undo && history.includes(entry)) history.splice(history.indexOf(entry), 1);
    }
  }

  /** Return the change that undoes whatever could be saved. */
  async write(change, photos) {
    const { undo, current } = await save(change);
    showConflicts(change, current, photos, (again) => this.commit(again, photos).then(() => this.reload()));
    fill(this.notice, Object.entries(undo?.case_clashes ?? {}).map(([added, other]) =>
      `The new label “${added}” differs from “${other}” only by case. `));
    return undo;
  }

  async undo() {
    const entry = history.pop();
    const change = await entry?.saved;
    if (!change) return;
    await this.write(change, entry.photos);
    await this.reload();
  }

  press(event) {
    if (document.querySelector("dialog") || event.altKey) return;
    if (event.key === "Escape") {
      this.mark(this.tiles, false);
      this.focused()?.firstChild.focus();
    }
    if (isTyping(event)) return;
    const from = event.target.closest(".tile");
    if (event.shiftKey && event.key.startsWith("Arrow") && from) this.mark([from, this.focused()], true);
    const action = this.actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  }

  /** Return the function that a key press calls, if there is one. */
  actionFor(event) {
    if (event.ctrlKey || event.metaKey) {
      const commands = { a: () => this.mark(this.tiles, true), z: () => this.undo() };
      return commands[event.key];
    }
    if (/^\d$/.test(event.key)) {
      const value = this.scoring ? Number(event.key) : this.shortcuts[DIGITS.indexOf(event.key)];
      if (value === undefined) return undefined;
      return () => this.setValues(this.chosen(), () => value);
    }
    const letters = {
      a: () => this.accept(this.chosen()),
      k: () => this.keep(this.chosen()),
      z: () => this.undo(),
      r: () => this.reload(),
      l: () => this.startTyping(),
    };
    return letters[event.key];
  }

  startTyping() {
    this.focused(); // remember the photo, before the keyboard leaves it
    this.input.focus();
  }
}
