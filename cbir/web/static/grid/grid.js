// Draw only the rows that are near the screen, and keep the user's place when the rows change.

import { h, isTyping, useLayoutEffect, useListener, useMemo, useRef, useState } from "../ui.js";
import { photoOf } from "./details.js";
import { Layout } from "./layout.js";

const AROUND = 500; // pixels drawn beyond the screen; more hide fast scrolling better, and fetch more
const AHEAD = 60; // photos beyond those, whose details are fetched
const MARGIN = 8;

/** `tile` draws a box of the layout, and `heading` a section. While `isCovered`, it does not follow the cursor. */
export function Grid({ list, tile, heading, isCovered }) {
  const element = useRef();
  const [view, setView] = useState({ width: 0, top: 0 });
  const layout = (list.layout = useMemo(() => new Layout(view.width ? list.items : [], view.width), [list.items, view.width]));

  const offset = () => element.current.getBoundingClientRect().top;
  /** The part of the grid that the header and the dock leave to be seen. */
  const span = () => [
    Math.max(0, document.querySelector("header").getBoundingClientRect().bottom) - offset(),
    innerHeight - (document.querySelector(".dock")?.offsetHeight ?? 0) - offset(),
  ];

  function measure() {
    const [top, width] = [-offset(), element.current.clientWidth];
    setView((last) => (last.top === top && last.width === width ? last : { top, width }));
  }

  function notePlace() {
    if (!layout.rows.length) return;
    const [top, bottom] = span();
    const [first, own] = [layout.rows[layout.rowAt(top)], layout.rows[layout.rowOf(list.place ?? 0)]];
    list.anchor = scrollY ? { id: layout.items[first.start].id, gap: first.top + offset() } : undefined;
    list.isCursorInView = own.top < bottom && own.top + own.height > top;
    list.rememberPlace();
  }

  function returnToAnchor() {
    const place = list.places.get(list.anchor?.id);
    if (place !== undefined) scrollBy(0, layout.rows[layout.rowOf(place)].top + offset() - list.anchor.gap);
  }

  function followCursor() {
    const [row, [top, bottom]] = [layout.rows[layout.rowOf(list.place)], span()];
    const [above, below] = [(row.headingTop ?? row.top) - MARGIN - top, row.top + row.height + MARGIN - bottom];
    if (above < 0 || list.reveal === "top") scrollBy(0, above);
    else if (below > 0) scrollBy(0, Math.min(below, above));
    if (list.focus && !isTyping({ target: document.activeElement })) {
      element.current.querySelector(".current .photo").focus({ preventScroll: true });
    }
    list.reveal = list.focus = false;
  }

  useListener("scroll", () => {
    measure();
    notePlace();
  });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => requestAnimationFrame(() => element.current && measure()));
    observer.observe(element.current.closest("main"));
    if (!list.anchor) scrollTo(0, 0);
    return () => observer.disconnect();
  }, []);
  const settled = useRef({});
  useLayoutEffect(() => {
    // The rows move when the list changes, and when the bar above them wraps.
    const start = Math.round(offset() + scrollY);
    if (layout.rows.length && (settled.current.layout !== layout || Math.abs(settled.current.start - start) > 1)) returnToAnchor();
    settled.current = { layout, start };
    if (list.reveal && !isCovered && list.current && layout.rows.length) followCursor();
    notePlace();
    measure();
  });

  const numbers = new Set();
  if (layout.rows.length) {
    const [first, last] = [layout.rowAt(view.top - AROUND), layout.rowAt(view.top + innerHeight + AROUND)];
    for (let number = first; number <= last; number++) numbers.add(number);
  }
  const near = [...numbers].map((number) => layout.rows[number]);
  // The current photo is always drawn, so that it keeps the keyboard.
  if (near.length && list.current && !isCovered) numbers.add(layout.rowOf(list.place));
  const children = [...numbers].sort((a, b) => a - b).map((number) => layout.rows[number]).flatMap((row) => {
    const { section } = layout.items[row.start];
    const isInView = !isCovered && row.top + row.height > view.top && row.top < view.top + innerHeight;
    const title = row.headingTop !== undefined &&
      h("h2.section", { key: `${section} ${row.start > 0}`, style: { top: `${row.headingTop}px` } }, heading(section));
    return [title, ...layout.boxes(row).map((box) => tile(box, isInView))].filter(Boolean);
  });
  if (near.length) for (const { id } of list.items.slice(Math.max(0, near[0].start - AHEAD), near.at(-1).end + AHEAD)) photoOf(id);
  return h(".grid", { ref: element, style: { height: `${layout.height}px` } }, children);
}
