// What the keys do, in a grid and in its larger view.

import { DIGITS } from "../labelling/shortcuts.js";
import { closeView, searchFor } from "../route.js";
import { isTyping } from "../ui.js";
import { view } from "./tile.js";

export function press(event, list, commands, isViewing) {
  if (event.altKey || document.querySelector("dialog:not(.viewer)")) return;
  if (isTyping(event)) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const plain = !event.ctrlKey && !event.metaKey;
  const destination = plain ? destinationOf(key, list, isViewing) : undefined;
  const action = (plain ? actions : withControl)(list, commands, isViewing)[key];
  if (destination === undefined && !action) return;
  if (key === " " && event.target.matches("a, button:not(.photo)")) return;
  event.preventDefault();
  if (destination !== undefined) list.moveTo(destination, { extend: event.shiftKey && !isViewing });
  else if (!event.repeat) action(); // a key that is held down must not label one photo after another
}

function destinationOf(key, list, isViewing) {
  const { place, layout } = list;
  const isLost = !isViewing && (place === undefined || !list.isCursorInView);
  if (isLost && key.startsWith("Arrow")) return list.places.get(list.anchor?.id) ?? 0;
  return {
    ArrowLeft: () => place - 1,
    ArrowRight: () => place + 1,
    ArrowUp: () => (isViewing ? undefined : layout.across(place, -1)),
    ArrowDown: () => (isViewing ? undefined : layout.across(place, 1)),
    Home: () => 0,
    End: () => list.items.length - 1,
  }[key]?.();
}

const actions = (list, commands, isViewing) => ({
  ...Object.fromEntries([...DIGITS].map((digit) => [digit, () => commands.giveShortcut(digit)])),
  " ": () => list.current && !isViewing && list.toggle(list.place),
  Escape: isViewing ? closeView : () => list.select(list.items, false),
  v: isViewing ? closeView : () => view(list, list.place),
  s: () => list.current && searchFor({ id: list.cursor }),
  l: commands.startTyping,
  a: commands.accept,
  k: commands.keep,
  x: commands.clear,
  Delete: commands.clear,
  z: commands.undo,
  r: commands.refresh,
});

const withControl = (list, commands, isViewing) => ({
  a: isViewing ? undefined : () => list.select(list.items, true),
  z: commands.undo,
});
