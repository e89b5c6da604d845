// The larger view of one photo, with its details.

import { address } from "./api.js";
import { bytes, fill, h, openDialog, shown } from "./dom.js";
import { draggable } from "./parts.js";
import { go, searchFor } from "./route.js";

export function view(photo) {
  const photos = [...document.querySelectorAll("main .tile")].map((tile) => tile.photo);
  let place = photos.indexOf(photo);
  const dialog = openDialog("dialog.viewer", { "aria-label": "Photo" });
  dialog.onkeydown = (event) => {
    if (event.key === "ArrowLeft") step(-1);
    if (event.key === "ArrowRight") step(1);
  };

  function step(by) {
    if (!photos[place + by]) return;
    place += by;
    draw(photos[place]);
  }

  function draw(photo) {
    const facts = {
      Size: `${photo.width} × ${photo.height}`,
      File: `${photo.format}, ${bytes(photo.size)}`,
      ...(photo.taken && { Taken: photo.taken.replace("T", " ") }),
      ...(photo.camera && { Camera: photo.camera }),
      Modified: new Date(1000 * photo.modified).toLocaleString(),
      Path: photo.path,
    };
    const rows = [...Object.entries(photo.annotations), ...Object.entries(facts)];
    const findSimilar = () => {
      dialog.close();
      searchFor({ id: photo.id });
    };
    const similar = h("button.primary", { onclick: findSimilar }, "Find similar");
    const copies = h("button");
    const choose = (box) => {
      fill(copies, box ? "Find this part" : "Find copies");
      copies.onclick = () => go("originals", { id: photo.id, box });
    };
    choose();
    fill(dialog,
      draggable(h("img", { src: address(`images/${photo.id}/large`), alt: photo.name, draggable: false }), photo, choose),
      h("section", {},
        h("h2", {}, photo.name),
        h("dl", {}, rows.map(([name, value]) => [h("dt", {}, name), h("dd", {}, shown(value))])),
        h("p.aside", {}, "Drag a box on the photo to search for that part."),
        h(".row", {}, similar, copies,
          h("button", { "aria-label": "Previous", onclick: () => step(-1) }, "←"),
          h("button", { "aria-label": "Next", onclick: () => step(1) }, "→"),
          h("button", { onclick: () => dialog.close() }, "Close"))));
    similar.focus();
  }

  draw(photo);
}
