// Choose a part of a photo by dragging.

import { h } from "./dom.js";

const SMALLEST = 12; // pixels; a shorter drag is a click

/** Call `chosen` with the left, top, right and bottom of each box that is dragged, from 0 to 1. */
export function draggable(image, { width, height }, chosen) {
  const outline = h(".outline", { hidden: true });
  const frame = h(".frame", { "--shape": width / height }, image, outline);
  const at = (event) => {
    const { left, top, width, height } = frame.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height].map((share) => Math.min(1, Math.max(0, share)));
  };
  frame.onpointerdown = (event) => {
    const [x, y] = at(event);
    let box;
    outline.hidden = true;
    frame.setPointerCapture(event.pointerId);
    frame.onpointermove = (moved) => {
      const [toX, toY] = at(moved);
      box = [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)];
      place(outline, box);
    };
    frame.onpointerup = () => {
      frame.onpointermove = null;
      outline.hidden ||= Math.min(outline.offsetWidth, outline.offsetHeight) < SMALLEST;
      chosen(outline.hidden ? undefined : box.map((share) => share.toFixed(4)).join());
    };
  };
  return h(".stage", {}, frame);
}

export function place(outline, [left, top, right, bottom]) {
  outline.hidden = false;
  outline.style.inset = [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ");
  return outline;
}
