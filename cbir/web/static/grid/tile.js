// One photo in a grid.

import { failedIds } from "../labelling/saving.js";
import { adjust, searchFor } from "../route.js";
import { h } from "../ui.js";
import { shown } from "../words.js";
import { noteSeen, photoOf } from "./details.js";
import { Thumbnail } from "./pictures.js";

export function view(list, place) {
  list.moveTo(place);
  if (list.current) adjust({ view: list.cursor });
}

/** A click does the page's `action`: view, search or select. Once anything is selected, it selects. */
export function Tile({ list, box, isInView, field, action = "view", caption = () => undefined, overlay, onPoint }) {
  const { item, place, left, top, width, height } = box;
  const photo = photoOf(item.id);
  if (photo && isInView) noteSeen(photo);
  const [isSelected, isCurrent] = [list.selected.has(item.id), item.id === list.cursor];
  const select = (event) => list.toggle(place, event.shiftKey);
  const actions = {
    select,
    view: () => view(list, place),
    search: () => {
      list.cursor = item.id;
      list.rememberPlace();
      searchFor({ id: item.id });
    },
  };
  const other = action === "view" ? "search" : "view";
  const onClick = (event) => (list.selected.size || event.shiftKey || event.ctrlKey || event.metaKey ? select : actions[action])(event);
  // Tab moves the cursor. A closing dialog, which hands the focus back to where it was, does not.
  const onFocus = () => {
    if (!isCurrent && !list.reveal && document.activeElement.matches(":focus-visible")) list.moveTo(place);
  };
  const text = failedIds().has(item.id) ? h("b.unsaved", {}, "Not saved") : photo && joined([caption(item), ...values(photo, field, item)]);
  return h(".tile", {
    class: { selected: isSelected, current: isCurrent, saving: list.saving.has(item.id) },
    style: { translate: `${left}px ${top}px`, width: `${width}px`, height: `${height}px` },
    onPointerEnter: () => onPoint(item),
  },
    h("button.photo", { title: photo?.name, tabIndex: isCurrent || (!list.current && place === 0) ? 0 : -1, onClick, onFocus },
      photo && h(Thumbnail, { photo, side: Math.max(width, height), isInView }),
      photo === null && h("small", {}, "No longer in the library")),
    h("button.check", { tabIndex: -1, "aria-label": "Select", "aria-pressed": isSelected, onClick: select }, "✓"),
    h(`button.corner.${other}`, { tabIndex: -1, onClick: actions[other] }, other === "view" ? "View" : "Similar"),
    text && h(".caption", {}, text),
    photo && overlay?.(item, isCurrent));
}

/** The field that keys act on comes first, so that it is never the one cut off. A suspect's caption has it already. */
function values({ annotations }, field, item) {
  const { [field.name]: own, ...others } = annotations;
  return [item.seen ? undefined : own, ...Object.values(others)].map(shown);
}

function joined(parts) {
  const present = parts.filter(Boolean);
  return present.length > 0 && present.flatMap((part, n) => (n ? [" · ", part] : [part]));
}
