// A part of a photo: its left, top, right and bottom, from 0 to 1.

import { h, useRef } from "../ui.js";

const SMALLEST = 12; // pixels; a shorter drag is a click

export const Outline = ({ box: [left, top, right, bottom] }) =>
  h(".outline", { style: { inset: [top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ") } });

/** A frame in which a box can be dragged. */
export function Croppable({ shape, hidden, box, onBox, children }) {
  const start = useRef();

  function onPointerDown(event) {
    start.current = event;
    event.currentTarget.setPointerCapture(event.pointerId);
    onBox(undefined);
  }

  function onPointerMove(event) {
    if (!start.current) return;
    const frame = event.currentTarget.getBoundingClientRect();
    const ends = (axis, from, length) =>
      [start.current[axis], event[axis]].map((at) => Math.min(1, Math.max(0, (at - from) / length))).sort((a, b) => a - b);
    const [[left, right], [top, bottom]] = [ends("clientX", frame.left, frame.width), ends("clientY", frame.top, frame.height)];
    const isBox = Math.min((right - left) * frame.width, (bottom - top) * frame.height) >= SMALLEST;
    onBox(isBox ? [left, top, right, bottom] : undefined);
  }

  const end = () => (start.current = undefined);
  return h(".frame", { hidden, style: { "--shape": shape }, onPointerDown, onPointerMove, onPointerUp: end, onPointerCancel: end },
    children, box && h(Outline, { box }));
}
