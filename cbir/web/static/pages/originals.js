// The copies of a photo, and the photos that it, or a part of it, was cut from.

import { address, send } from "../api.js";
import { Empty } from "../controls.js";
import { Outline } from "../grid/parts.js";
import { itemOf, Sheet } from "../grid/sheet.js";
import { Failure, useLoad } from "../loading.js";
import { listAddress } from "../route.js";
import { h } from "../ui.js";
import { count } from "../words.js";

export function Originals({ settings: { id, upload, box } }) {
  const [name, part] = [listAddress(), box?.split(",").map(Number)];
  const found = useLoad(async () => ({ name, items: (await send("POST", "copies", { id, upload, box: part })).map(matchOf) }), [name]);
  const source = id ? address(`images/${encodeURIComponent(id)}/large`) : address(`uploads/${encodeURIComponent(upload)}`);
  const { data, error, stale, reload } = found;
  return h(".split", {},
    h("section", {},
      error && h(Failure, { title: "Cannot search", ...found }),
      data?.items.length > 0 && h("h2", {}, `${count(data.items.length, "photo")} with this in it`),
      data && h(Sheet, {
        ...data, stale, refresh: reload, caption: (item) => item.change, overlay: (item) => h(".frame.over", {}, h(Outline, item)),
        empty: h(Empty, { title: "No photo shows this" }, "A part is found in photos of which it spans at least a third of each side."),
      })),
    !error && h("aside", {}, h(".frame", {}, h("img", { src: source, alt: "The query" }), part && h(Outline, { box: part }))));
}

const matchOf = ({ photo, change, box }) => itemOf(photo, { change, box: box.map((edge, n) => edge / (n % 2 ? photo.height : photo.width)) });
