// A group of duplicates, or a dismissal, as cards.

import { get, send } from "../api.js";
import { Thumbnail } from "../grid/pictures.js";
import { searchFor } from "../route.js";
import { h, useEffect, useRef, useState } from "../ui.js";
import { bytes } from "../words.js";

const CARD = 186; // pixels wide

export function Group({ keep, reason, copies, change, compare }) {
  const ids = [keep.id, ...copies.map(({ photo }) => photo.id)];
  const dismiss = (text, path, body) => change(async () => {
    await send("POST", path, body);
    const [{ id }] = await get("dismissals", { limit: 1 });
    return { text, undo: () => send("DELETE", `dismissals/${id}`) };
  });
  const choose = (photo) => change(async () => {
    await send("POST", "keepers", { ids: [photo.id] });
    return { text: `Keeping ${photo.name}.`, undo: () => send("POST", "keepers", { ids: [photo.id], undo: true }) };
  });
  const compareFirst = () => compare(keep, copies[0].photo);
  return h("section.group", {},
    h(".cards", {},
      h(Card, { photo: keep, title: `Keep: ${reason}`, isKeeper: true, onClick: compareFirst }),
      copies.map(({ photo, change: edit, confirmed }) =>
        h(Card, { key: photo.id, photo, title: confirmed ? edit : `${edit}, unconfirmed`, onClick: () => compare(keep, photo) },
          h("button", { onClick: () => choose(photo) }, "Keep this"),
          h("button", { onClick: () => dismiss(`${photo.name} is out of its group.`, "dismissals", { id: photo.id, group: ids }) }, "Take out")))),
    h(".row", {},
      h("button", { onClick: compareFirst }, "Compare"),
      h("button", { onClick: () => dismiss(`The group of ${keep.name} is dismissed.`, "distinct", { ids }) }, "Not duplicates")));
}

export function Dismissal({ id, photos, taken_out, change, compare }) {
  const all = taken_out ? [taken_out, ...photos] : photos;
  return h("section.group", {},
    h(".cards", {}, all.map((photo, place) =>
      h(Card, { photo, title: photo === taken_out && "Taken out", onClick: () => compare(all[0], place ? photo : all.at(-1)) }))),
    h("button", { onClick: () => change(() => send("DELETE", `dismissals/${id}`)) }, "Restore"));
}

function Card({ photo, title, isKeeper, onClick, children }) {
  const element = useRef();
  const [isInView, setInView] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => setInView(entries.at(-1).isIntersecting));
    observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  const onKeyDown = ({ key, ctrlKey, metaKey }) => ctrlKey || metaKey || { v: onClick, s: () => searchFor({ id: photo.id }) }[key]?.();
  return h(".card", { ref: element, class: { keeper: isKeeper } },
    h("button.photo", { title: photo.name, onClick, onKeyDown }, h(Thumbnail, { photo, side: CARD, isInView, loading: "lazy" })),
    title && h("b", {}, title),
    h("span", {}, `${photo.width} × ${photo.height}, ${bytes(photo.size)}`),
    h("span.name", {}, photo.name),
    h("span", {}, photo.path.slice(0, -photo.name.length)),
    h(".row", {}, children));
}

/** Left and Right go from photo to photo, and Up and Down from group to group. */
export function moveBetweenCards(event) {
  const [selector, by] = { ArrowLeft: [".card", -1], ArrowRight: [".card", 1], ArrowUp: [".group", -1], ArrowDown: [".group", 1] }[event.key] ?? [];
  if (!selector || event.altKey || !event.target.matches(".photo")) return;
  const all = [...event.currentTarget.querySelectorAll(selector)];
  event.preventDefault();
  all[all.indexOf(event.target.closest(selector)) + by]?.querySelector(".photo").focus();
}
