// Pictures made from the originals. They are slow, so one that is no longer wanted is not waited for.

import { address, request, server, thumbnail } from "../api.js";
import { h, pause, useEffect, useState } from "../ui.js";

const SETTLE_MS = 70; // a photo that is passed more quickly than this is never asked for
const STORED = 260; // pixels along the longer side, up to which the library's own thumbnail looks sharp
const SIDES = [360, 480, 720, 960, 1440, 2048]; // few, so that the caches serve any width of window
const LANES = 2; // a browser has six connections, and the rest must stay free for quick requests
let turn = 0;

/** Return {src, standIn} once `url` has come. It is fetched only while it is `wanted`. */
export function usePicture(url, wanted, isQueued) {
  const [picture, setPicture] = useState();
  const isNeeded = Boolean(url && wanted && picture?.url !== url);
  useEffect(() => {
    if (!isNeeded) return undefined;
    const abort = new AbortController();
    const fetchIt = () => fetchPicture(url, abort.signal);
    pause(SETTLE_MS)
      .then(() => (isQueued ? navigator.locks.request(`pictures ${turn++ % LANES}`, { signal: abort.signal }, fetchIt) : fetchIt()))
      .then(setPicture, () => {}); // the thumbnail stays
    return () => abort.abort();
  }, [url, isNeeded, server.recoveries]);
  useEffect(() => () => picture && URL.revokeObjectURL(picture.src), [picture]);
  return picture;
}

async function fetchPicture(url, signal) {
  const response = await request(url, { signal });
  const standIn = decodeURIComponent(response.headers.get("Stand-In") ?? "");
  return { url, standIn, src: URL.createObjectURL(await response.blob()) };
}

/** The stored thumbnail at once, then a sharp one if that is too coarse for `side` CSS pixels. */
export function Thumbnail({ photo, side, isInView, loading }) {
  const needed = Math.min(side * devicePixelRatio, Math.max(photo.width, photo.height));
  const sharp = { side: SIDES.find((each) => each >= needed) ?? SIDES.at(-1), v: photo.modified };
  const picture = usePicture(needed > STORED && address(`images/${photo.id}/thumbnail`, sharp), isInView, true);
  const src = picture && !picture.standIn ? picture.src : storedThumbnail(photo);
  return h("img", { key: server.recoveries, loading, fetchpriority: isInView ? "high" : "low", src, alt: photo.name, draggable: false });
}

export const storedThumbnail = (photo) => `${thumbnail(photo.id)}&v=${photo.modified}`;

export const StandIn = ({ picture }) =>
  picture?.standIn && h("p.stand-in", { role: "status" }, `This is the library's small copy: ${picture.standIn}.`);
