// What the dock's buttons and the keys do to the chosen photos of a list.

import { seenValue } from "../grid/details.js";
import { awaited } from "../grid/list.js";
import { visit } from "../route.js";
import { redraw } from "../ui.js";
import { quoted, sentence } from "../words.js";
import { rememberField } from "./fields.js";
import { dropFailures, inTurn, log, noteFailure, save, undoLast } from "./saving.js";
import { valueOfKey } from "./shortcuts.js";

/** An undo that is on its way. A key that follows it is meant for the photo that it restores. */
let undoing;

export function commandsFor(list, field, { isQueue, isViewing, stale, refresh }) {
  const isKeywords = field.kind === "keywords";
  const leaves = isQueue && !isKeywords; // a photo may be given several keywords

  /** `valueOf` returns undefined for an item that the command does not apply to. */
  async function apply(chosen, valueOf, describe, mode) {
    if (stale || (undoing && !(await undoing))) return;
    const items = chosen().filter((item) => valueOf(item) !== undefined && !(leaves && list.saving.has(item.id)));
    if (!items.length) return;
    const ids = items.map(({ id }) => id);
    for (const id of ids) list.saving.add(id);
    dropFailures(ids);
    if (!isKeywords) list.select(items, false);
    if (leaves) list.passOver(items);
    redraw();
    await inTurn(async () => {
      const change = changeOf(items, valueOf, mode);
      try {
        await save(change, describe, { list: list.name, items, leaves });
        if (leaves) list.setPresent(items, false);
      } catch (error) {
        const retry = (left) => apply(() => items.filter(({ id }) => left.has(id)), valueOf, describe, mode);
        noteFailure({ ids, change, retry, why: error.message });
      }
      for (const id of ids) list.saving.delete(id);
    });
  }

  function changeOf(items, valueOf, mode) {
    const byId = (some, valueFor) => Object.fromEntries(some.map((item) => [item.id, valueFor(item)]));
    const change = { field: field.name, kind: field.kind, values: byId(items, valueOf) };
    if (mode) return { ...change, mode };
    const seen = (item) => (leaves ? item.seen : seenValue(item.id, field.name));
    // A suspect that is given the value that it has is confirmed, and does not come back.
    const confirmed = items.filter((item) => leaves && valueOf(item) !== null && valueOf(item) === item.seen);
    return { ...change, expected: byId(items, seen), confirmed: byId(confirmed, valueOf) };
  }

  /** Return whether a key that was pressed meanwhile may still act on this list. */
  async function undo() {
    const step = await undoLast();
    const items = step?.items?.filter(({ id }) => step.ids.has(id)) ?? [];
    if (!items.length) {
      if (step && isQueue) refresh();
      return false;
    }
    const isHere = step.list === list.name;
    if (isHere) list.returnTo(items, step.leaves);
    else awaited.set(step.list, [items, step.leaves]);
    rememberField(step.change.field);
    if (!isHere) visit(step.list);
    return isHere && step.change.field === field.name;
  }

  const chosen = () => (isViewing ? [list.current] : list.chosen());
  const inSection = (section) => list.items.filter((item) => item.section === section);
  const adding = isKeywords ? "add" : undefined;
  const suggested = (item) => item.suggestion?.value ?? undefined;
  const accept = (which) => apply(which, suggested, (photos) => `the suggestion for ${photos}`, adding);
  const give = (value) => apply(chosen, () => (isKeywords ? [value].flat() : value), (photos) => `${quoted(value)} for ${photos}`, adding);
  return {
    give,
    refresh,
    giveShortcut(digit) {
      const value = valueOfKey(field, digit);
      if (value !== undefined) give(value);
    },
    remove: (keywords) => apply(chosen, () => keywords, (photos) => `taking ${quoted(keywords)} off ${photos}`, "remove"),
    clear: () => apply(chosen, (item) => (leaves && item.seen === null ? undefined : null), (photos) => `clearing ${photos}`),
    accept: () => accept(chosen),
    inSection,
    acceptSection: (section) => accept(() => inSection(section)),
    keep: () => apply(chosen, (item) => item.seen ?? undefined, (photos) => `keeping ${photos}`),
    startTyping: () => dispatchEvent(new Event("typelabel")),
    undo() {
      const own = (undoing = inTurn(undo).catch((error) => {
        log.notice = `Not undone; press Undo to try again. ${error.status ? sentence(error.message) : ""}`;
        redraw();
      }));
      own.then(() => undoing === own && (undoing = undefined));
    },
  };
}
