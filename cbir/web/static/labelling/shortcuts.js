// Which label each number key gives. A label keeps its key, on every page and after a reload.

import { remembered } from "../library.js";

export const DIGITS = "1234567890";
const STARS = ["1", "2", "3", "4", "5"];
/** The labels that this page has known. One that an undo has just taken away keeps its key. */
const known = new Set();

/** Return [digit or undefined, value] for each of a field's buttons, in the order of the keys. */
export function shortcuts(field) {
  if (field.kind === "score") return STARS.map((digit) => [digit, Number(digit)]);
  const labels = field.labels.map(([label]) => label);
  for (const label of labels) known.add(`${field.name}\n${label}`);
  const [read, write] = remembered(["keys", field.name]);
  const before = read() ?? {};
  const keys = Object.fromEntries(Object.entries(before).filter(([, label]) => known.has(`${field.name}\n${label}`)));
  // A label that is a digit has first call on that key.
  const isDigit = (label) => label.length === 1 && DIGITS.includes(label);
  for (const label of [...labels.filter(isDigit), ...labels]) {
    const free = [...(isDigit(label) ? label : DIGITS)].find((digit) => !(digit in keys));
    if (free && !Object.values(keys).includes(label)) keys[free] = label;
  }
  if (JSON.stringify(keys) !== JSON.stringify(before)) write(keys);
  const keyed = [...DIGITS].filter((digit) => digit in keys).map((digit) => [digit, keys[digit]]);
  return [...keyed, ...labels.filter((label) => !Object.values(keys).includes(label)).map((label) => [undefined, label])];
}

export function valueOfKey(field, digit) {
  return field.kind === "score" ? Number(digit) : shortcuts(field).find(([own]) => own === digit)?.[1];
}

/**
 * Call this before a label is renamed or removed. Once the library shows the change, `pass` hands
 * its key on to the new name, unless that has one. Once the change is undone, `takeBack` does that.
 */
export function keyHandover(field, label, heir) {
  const [read, write] = remembered(["keys", field.name]);
  const before = read() ?? {};
  const inherits = heir && !Object.values(before).includes(heir);
  const kept = Object.entries(before).filter(([, own]) => own !== label || inherits);
  return {
    pass: () => write(Object.fromEntries(kept.map(([digit, own]) => [digit, own === label ? heir : own]))),
    takeBack: () => write(before),
  };
}
