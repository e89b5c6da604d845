// Two photos side by side, whole or at full size, scrolling together.

import { address } from "../api.js";
import { Dialog } from "../controls.js";
import { StandIn, storedThumbnail, usePicture } from "../grid/pictures.js";
import { h, useLayoutEffect, useState } from "../ui.js";
import { bytes } from "../words.js";

const LONGEST_SIDE = 16384;

const panes = () => document.querySelectorAll(".pane");

export function Comparison({ photos, onClose }) {
  const [isFull, setFull] = useState(false);
  useLayoutEffect(() => {
    const [pane] = panes();
    pane.scrollTo((pane.scrollWidth - pane.clientWidth) / 2, (pane.scrollHeight - pane.clientHeight) / 2);
  }, [isFull]);
  const width = Math.max(...photos.map((photo) => photo.width)) / devicePixelRatio;
  return h(Dialog, { kind: isFull ? "comparison.full" : "comparison", label: "Comparison", onClose, style: { "--width": `${width}px` } },
    photos.map((photo) => h(Pane, { photo })),
    h(".row", {},
      h("button.primary", { "aria-pressed": isFull, "data-repeats": true, onClick: () => setFull(!isFull) }, "Full size"),
      h("button", { onClick: onClose }, "Close")));
}

function Pane({ photo }) {
  const side = Math.min(LONGEST_SIDE, Math.max(photo.width, photo.height));
  const picture = usePicture(address(`images/${photo.id}/large`, { side }), true);
  const onScroll = ({ target }) => panes().forEach((pane) => pane !== target && pane.scrollTo(target.scrollLeft, target.scrollTop));
  return h("figure", {},
    h(".pane", { tabIndex: 0, onScroll }, h("img", { src: picture?.src ?? storedThumbnail(photo), alt: photo.name })),
    h(StandIn, { picture }),
    h("figcaption", {}, h("b", {}, `${photo.width} × ${photo.height}, ${photo.format}, ${bytes(photo.size)}`), " ", photo.path));
}
