// Two photos side by side, whole or at full size, scrolling together.

import { address } from "./api.js";
import { bytes, h, openDialog } from "./dom.js";

const LONGEST_SIDE = 16384;

export function compare(...photos) {
  const width = Math.max(...photos.map((photo) => photo.width));
  const panes = photos.map((photo) => {
    const side = Math.min(LONGEST_SIDE, Math.max(photo.width, photo.height));
    return h(".pane", { tabIndex: 0, onscroll: follow }, h("img", { src: address(`images/${photo.id}/large`, { side }), alt: photo.name }));
  });
  const zoom = h("button.primary", { onclick: toggle, ariaPressed: "false" }, "Full size");
  const dialog = openDialog("dialog.comparison", { "aria-label": "Comparison", "--width": `${width / devicePixelRatio}px` },
    photos.map((photo, place) => h("figure", {}, panes[place],
      h("figcaption", {}, h("b", {}, `${photo.width} × ${photo.height}, ${photo.format}, ${bytes(photo.size)}`), " ", photo.path))),
    h(".row", {}, zoom, h("button", { onclick: () => dialog.close() }, "Close")));

  function toggle() {
    zoom.ariaPressed = String(dialog.classList.toggle("full"));
    panes[0].scrollTo((panes[0].scrollWidth - panes[0].clientWidth) / 2, (panes[0].scrollHeight - panes[0].clientHeight) / 2);
  }

  function follow({ target }) {
    for (const pane of panes) if (pane !== target) pane.scrollTo(target.scrollLeft, target.scrollTop);
  }
}
