// The one grid that every page shows: its photos, selection, keys, labelling and larger view.

import { commandsFor } from "../labelling/commands.js";
import { Dock } from "../labelling/dock.js";
import { currentField } from "../labelling/fields.js";
import { closeView, current } from "../route.js";
import { h, useEffect, useLayoutEffect, useListener, useMemo, useRef, useState } from "../ui.js";
import { keep } from "./details.js";
import { Grid } from "./grid.js";
import { press } from "./keys.js";
import { PhotoList } from "./list.js";
import { Tile } from "./tile.js";
import { Viewer } from "./viewer.js";

/** Make an item of a photo that came with its details. */
export function itemOf(photo, more) {
  keep(photo.id, photo);
  return { id: photo.id, shape: photo.width / photo.height, ...more };
}

/**
 * @param name     Tells this list from others. The user's place is remembered under it.
 * @param asOf     When its `items` were asked for.
 * @param isQueue  Whether a photo leaves once it has a value.
 * @param stale    Whether another list is on its way, so that nothing may be done to this one.
 * @param jump     Is given a function that scrolls to a place.
 */
export function Sheet({ name, items, asOf, isQueue, stale, empty, refresh, jump, heading, tools, field: named, ...tiles }) {
  const list = useMemo(() => new PhotoList(name), [name]);
  list.setItems(items, asOf);
  const field = named ?? currentField();
  const isViewing = useView(list, stale);
  const commands = commandsFor(list, field, { isQueue, isViewing, stale, refresh });
  const [pointed, setPointed] = useState();
  useLayoutEffect(() => setPointed(undefined), [list.cursor]);
  useListener("keydown", (event) => stale || press(event, list, commands, isViewing));
  useLayoutEffect(() => {
    if (isQueue && !list.current) list.moveTo(0);
  }, [list, items]);
  const isUsedUp = items.length > 0 && !list.items.length;
  useEffect(() => {
    if (isUsedUp) refresh();
  }, [isUsedUp]);
  if (jump) {
    jump.current = (place) => {
      list.moveTo(place);
      list.reveal = "top";
    };
  }

  const tile = (box, isInView) => h(Tile, { key: box.item.id, list, box, isInView, field, onPoint: setPointed, ...tiles });
  const suggestion = (isViewing ? list.current : pointed ?? list.current)?.suggestion;
  const dock = h(Dock, { list, field, commands, isQueue, isViewing, voters: suggestion?.voters });
  return [
    h(".sheet", { inert: stale, class: { stale, selecting: list.selected.size } },
      h(Grid, { key: name, list, tile, heading: (section) => heading(section, commands), isCovered: isViewing }),
      !items.length && !list.items.length && empty),
    isViewing ? h(Viewer, { list, tools }, dock) : dock,
  ];
}

/** Return whether the larger view is open. The address opens it, and then it follows the cursor. */
function useView(list, stale) {
  const { view } = current().settings;
  const opened = useRef();
  if (view && !stale && opened.current !== list) {
    const place = list.places.get(Number(view));
    if (place !== undefined) list.moveTo(place);
  }
  const isViewing = Boolean(view && !stale && list.current && (opened.current === list || list.cursor === Number(view)));
  opened.current = isViewing ? list : undefined;
  useLayoutEffect(() => {
    if (view && !stale && !isViewing) closeView(); // its photo is not in the list, or the list has run out
  });
  return isViewing;
}
