// The copies of a photo, and the photos that it, or a part of it, was cut from.

import { address, send } from "../api.js";
import { count, empty, h } from "../dom.js";
import { grid, tile } from "../grid.js";
import { place } from "../parts.js";

export async function originals({ id, upload, box }) {
  const shares = box?.split(",").map(Number);
  const found = await send("POST", "copies", { id, upload, box: shares });
  const source = id ? address(`images/${id}/large`) : address(`uploads/${upload}`);
  const example = h(".frame", {}, h("img", { src: source, alt: "The query" }), shares && place(h(".outline"), shares));
  const tiles = found.map(({ photo, change, box }) => {
    const element = tile(photo, { caption: change });
    element.firstChild.append(place(h(".outline"), box.map((edge, n) => edge / (n % 2 ? photo.height : photo.width))));
    return element;
  });
  const shown = tiles.length
    ? [h("h2", {}, `${count(tiles.length, "photo")} with this in it`), grid(tiles)]
    : empty("No photo shows this", "A part is found in photos of which it spans at least a third of each side.");
  return h(".split", {}, h("aside", {}, example), h("section", {}, shown));
}
