// Build elements. Strings become text nodes, so a file name or a label is never markup.

/** Make an element. `tag` is a name and classes, as in "button.primary"; with no name, it is a div. */
export function h(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("--")) element.style.setProperty(key, value);
    else if (key.includes("-") || key === "role") element.setAttribute(key, value);
    else if (value !== undefined) element[key] = value;
  }
  return fill(element, ...children);
}

/** Replace an element's children. False, null and undefined are skipped, so `condition && child` is optional. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** A labelled menu of [value, text] options. */
export function menu(label, options, value, onchange) {
  const select = h("select", { onchange: () => onchange(select.value) },
    options.map(([key, text]) => h("option", { value: key, selected: key === value }, text)));
  return h("label", {}, h("span", {}, label), select);
}

/** A row of links or buttons of which one is current. */
export function tabs(options, value, onchange) {
  return h(".tabs", { role: "group" }, options.map(([key, text]) =>
    h("button", { "aria-pressed": key === value, onclick: () => onchange(key) }, text)));
}

export const empty = (title, ...text) => h(".empty", {}, h("h2", {}, title), h("p", {}, ...text));
export const key = (name) => h("kbd", {}, name);
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const bytes = (size) => size < 1e6 ? `${Math.ceil(size / 1e3)} KB` : `${(size / 1e6).toFixed(1)} MB`;

export function shown(value) {
  if (Array.isArray(value)) return value.join(", ");
  if (typeof value !== "number") return value;
  return value.toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 100 ? 2 : 0 });
}

export const isTyping = (event) => event.target.matches("input, select, textarea");

export const folderOf = ({ path, name }) => path.slice(0, -name.length);

export function openDialog(tag, properties, ...children) {
  const dialog = h(tag, { ...properties, onclose: () => dialog.remove() }, ...children);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
