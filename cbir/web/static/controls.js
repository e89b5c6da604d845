// Small controls that every page uses.

import { h, useLayoutEffect, useRef } from "./ui.js";
import { numberOf } from "./words.js";

/** A labelled menu of [value, text] options. One that `letsGo` hands the keys back after a click. */
export function Menu({ label, options, value = "", onChoose, letsGo }) {
  const isByKey = useRef(false);
  const onChange = ({ target }) => {
    if (letsGo && !isByKey.current) target.blur();
    onChoose(target.value);
  };
  const note = (event) => (isByKey.current = event.type === "keydown");
  return h("label", {}, h("span", {}, label),
    h("select", { value, "aria-label": label, onChange, onKeyDown: note, onPointerDown: note },
      options.map(([key, text]) => h("option", { key, value: key }, text))));
}

export const Tabs = ({ options, value, onChoose }) =>
  h(".tabs", { role: "group" }, options.map(([key, text]) =>
    h("button", { "aria-pressed": key === value, onClick: () => onChoose(key) }, text)));

/** A labelled input that reports on Enter or on leaving. A new `value` never replaces what is being typed. */
export function Entry({ label, value = "", onEnter, isNumber, ...properties }) {
  const input = useRef();
  const isEdited = useRef(false);
  useLayoutEffect(() => {
    if (!isEdited.current && input.current.value !== String(value)) input.current.value = value;
  }, [value]);
  const onChange = (event) => {
    if (!isEdited.current) return;
    isEdited.current = false;
    const typed = event.target.value.trim();
    onEnter(isNumber && !Number.isNaN(numberOf(typed)) ? typed.replace(",", ".") : typed);
  };
  const onKeyDown = (event) => event.key === "Enter" && onChange(event);
  return h("label.entry", {}, h("span", {}, label),
    h("input", { ref: input, onInput: () => (isEdited.current = true), onChange, onKeyDown, autocomplete: "off", inputmode: isNumber && "decimal", ...properties }));
}

/** A modal dialog, which is open for as long as it is drawn. */
export function Dialog({ kind = "form", label, onClose, children, ...properties }) {
  const dialog = useRef();
  useLayoutEffect(() => {
    const element = dialog.current;
    element.showModal();
    return () => element.close();
  }, []);
  const onCancel = (event) => {
    event.preventDefault();
    event.stopPropagation();
    onClose();
  };
  return h(`dialog.${kind}`, { ref: dialog, "aria-label": label, onCancel, ...properties }, children);
}

export const Empty = ({ title, children }) => h(".empty", {}, h("h2", {}, title), h("p", {}, children));
export const Key = ({ name }) => h("kbd", { "aria-hidden": true }, name);

/** Wrap a form's handler. It is given the form's fields, by name. */
export const submitting = (handle) => (event) => {
  event.preventDefault();
  handle(event.target.elements);
};
