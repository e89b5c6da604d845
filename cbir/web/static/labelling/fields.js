// The field that labelling acts on. It is the same on every page.

import { library, remembered } from "../library.js";
import { adjust, current } from "../route.js";
import { redraw } from "../ui.js";

const USUAL = { label: "label", score: "score", keywords: "keywords" };

export function fieldNamed(name) {
  const kind = Object.hasOwn(USUAL, name) ? USUAL[name] : "label";
  return library.fields.find((each) => each.name === name) ?? { name, kind, given: 0, labels: [] };
}

export const fieldNames = () => [...new Set([...library.fields.map(({ name }) => name), ...Object.keys(USUAL)])];

export function currentField() {
  const [last] = remembered("field");
  const isKnown = fieldNames().includes(last());
  const usual = library.fields.find(({ name }) => name === "label") ?? library.fields[0];
  return fieldNamed(isKnown ? last() : usual?.name ?? "label");
}

export function rememberField(name) {
  const [, remember] = remembered("field");
  remember(name);
}

export function chooseField(name) {
  rememberField(name);
  if (current().page === "label") adjust({ field: name });
  redraw();
}
