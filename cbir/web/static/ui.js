// Drawing, by Preact. Strings become text nodes, so a file name or a label is never markup.

import { useLayoutEffect, useRef } from "./vendor/hooks.js";
import { createElement, render } from "./vendor/preact.js";

export { useEffect, useLayoutEffect, useMemo, useRef, useState } from "./vendor/hooks.js";

/** Describe an element. `tag` is a component, or a name and classes as in "button.primary"; with no name, a div. */
export function h(tag, properties, ...children) {
  if (typeof tag !== "string") return createElement(tag, properties, ...children);
  const [name, ...classes] = tag.split(".");
  classes.push(...Object.keys(properties?.class ?? {}).filter((each) => properties.class[each]));
  return createElement(name || "div", { ...properties, class: classes.join(" ") || undefined }, ...children);
}

let root;
let isDue = false;

export function mount(component) {
  root = component;
  redraw();
}

/** Call this after changing state that lives outside a component. Only what differs is touched. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    render(h(root), document.body);
  });
}

/** Listen to the window for as long as a component is on show. */
export function useListener(type, listener) {
  const latest = useRef();
  latest.current = listener;
  useLayoutEffect(() => {
    const call = (event) => latest.current(event);
    addEventListener(type, call);
    return () => removeEventListener(type, call);
  }, [type]);
}

export const isTyping = (event) => event.target.matches?.("input, select, textarea");
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
