// The larger view of the current photo of a list, with its details.

import { address } from "../api.js";
import { Dialog } from "../controls.js";
import { closeView, go, noteViewed, searchFor } from "../route.js";
import { h, useEffect, useState } from "../ui.js";
import { bytes, shown } from "../words.js";
import { noteSeen, photoOf } from "./details.js";
import { Croppable } from "./parts.js";
import { StandIn, storedThumbnail, usePicture } from "./pictures.js";

const AHEAD = 40; // photos either way whose details are fetched, so that a held key never waits
const ADDRESS_MS = 250; // browsers refuse an address that changes as fast as a key repeats
const SIDES = [1600, 2400, 3600];

/** `tools` draws more buttons for an item. */
export function Viewer({ list, tools, children }) {
  const { place, cursor, items } = list;
  const photo = photoOf(cursor);
  if (photo) noteSeen(photo);
  for (const { id } of items.slice(Math.max(0, place - AHEAD), place + AHEAD)) photoOf(id);
  const [loaded, setLoaded] = useState();
  const [part, setPart] = useState({});
  const box = part.id === cursor ? part.box : undefined;
  useEffect(() => {
    const timer = setTimeout(noteViewed, ADDRESS_MS, cursor);
    return () => clearTimeout(timer);
  }, [cursor]);

  const step = (by, label, arrow) =>
    h("button", { "aria-label": label, "data-repeats": true, onClick: () => list.moveTo(list.place + by) }, arrow);
  // The neighbours are drawn too, hidden, and fetch their pictures once the current one has come.
  const neighbours = [place - 1, place, place + 1].map((each) => items[each] && photoOf(items[each].id)).filter(Boolean);
  return h(Dialog, { kind: "viewer", label: "Photo", onClose: closeView },
    h(".bar", {},
      step(-1, "Previous", "←"), h("span.counter", {}, `${shown(place + 1)} of ${shown(items.length)}`), step(1, "Next", "→"),
      h("button.aside", { onClick: closeView }, "Close")),
    h(".stage", { tabIndex: -1, autofocus: true }, neighbours.map((each) => h(Large, {
      key: each.id, photo: each, isCurrent: each.id === cursor, mayFetchAhead: loaded === cursor, box,
      onLoaded: setLoaded, onBox: (box) => setPart({ id: cursor, box }),
    }))),
    h("section", {}, photo === null && h("h2", {}, "This photo is no longer in the library"), photo && [
      h("h2", {}, photo.name),
      h(".row", {},
        h("button.primary", { onClick: () => searchFor({ id: cursor }) }, "Find similar"),
        h("button", { onClick: () => go("originals", { id: cursor, box: box?.map((share) => share.toFixed(4)).join() }) },
          box ? "Find this part" : "Find copies"),
        tools?.(list.current)),
      h(Facts, { photo }),
      h("small", {}, "Drag a box on the photo to search for that part."),
    ]),
    children);
}

function Large({ photo, isCurrent, mayFetchAhead, box, onLoaded, onBox }) {
  const side = SIDES.find((each) => each >= 0.8 * Math.max(innerWidth, innerHeight) * devicePixelRatio) ?? SIDES.at(-1);
  const picture = usePicture(address(`images/${photo.id}/large`, { side }), isCurrent || mayFetchAhead);
  useEffect(() => {
    if (isCurrent && picture) onLoaded(photo.id);
  }, [isCurrent, picture]);
  return [
    h(Croppable, { shape: photo.width / photo.height, hidden: !isCurrent, box, onBox },
      h("img", { src: picture?.src ?? storedThumbnail(photo), alt: photo.name, draggable: false })),
    isCurrent && h(StandIn, { picture }),
  ];
}

function Facts({ photo }) {
  const facts = {
    Size: `${photo.width} × ${photo.height}`,
    File: `${photo.format}, ${bytes(photo.size)}`,
    Taken: photo.taken?.replace("T", " "),
    Camera: photo.camera,
    Modified: new Date(1000 * photo.modified).toLocaleString(),
    Path: photo.path,
  };
  const rows = [...Object.entries(photo.annotations), ...Object.entries(facts).filter(([, value]) => value)];
  return h("dl", {}, rows.map(([name, value]) => [h("dt", {}, name), h("dd", {}, shown(value))]));
}
