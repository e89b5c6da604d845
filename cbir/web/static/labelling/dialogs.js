// Add a field; rename, merge and remove labels.

import { send } from "../api.js";
import { Dialog, submitting } from "../controls.js";
import { library, refreshLibrary } from "../library.js";
import { h, useLayoutEffect, useRef, useState } from "../ui.js";
import { count, quoted, sentence } from "../words.js";
import { chooseField } from "./fields.js";
import { inTurn, log, record } from "./saving.js";
import { keyHandover } from "./shortcuts.js";

const KINDS = { label: "Labels: one for each photo", score: "Scores: a number, such as stars", keywords: "Keywords: several for each photo" };

const Problem = ({ error }) => error && h("p.fault", { role: "alert" }, sentence(error.message));

export function NewField({ onClose }) {
  const [error, setError] = useState();

  async function add(form) {
    const field = form.field.value.trim().split(/\s+/).join(" ").toLowerCase();
    if (library.fields.some(({ name }) => name === field)) throw new Error(`There is a field ${quoted(field)} already.`);
    await send("PUT", "annotations", { field, kind: form.kind.value, values: {} });
    await refreshLibrary();
    chooseField(field);
    onClose();
  }

  return h(Dialog, { label: "New field", onClose },
    h("h2", {}, "New field"),
    h("form.stack", { onSubmit: submitting((form) => add(form).catch(setError)) },
      h("label", {}, h("span", {}, "Name"), h("input", { name: "field", required: true, autocomplete: "off" })),
      Object.entries(KINDS).map(([kind, text]) => h("label", {}, h("input", { type: "radio", name: "kind", value: kind, required: true }), text)),
      h(Problem, { error }),
      h(".row", {}, h("button.primary", {}, "Add field"), h("button", { type: "button", onClick: onClose }, "Cancel"))));
}

export function EditLabels({ field, onClose, onChanged }) {
  const [error, setError] = useState();
  const [last, setLast] = useState();
  const counts = new Map(field.labels);

  const rename = (label, to) => inTurn(async () => {
    const keys = keyHandover(field, label, to);
    const undo = await send("POST", "labels", { field: field.name, label, to });
    const verb = to === null ? `removing ${quoted(label)}` : `${counts.has(to) ? "merging" : "renaming"} ${quoted(label)} to ${quoted(to)}`;
    await refreshLibrary().catch(() => {});
    keys.pass();
    const onUndone = () => refreshLibrary().catch(() => {}).then(keys.takeBack);
    record(undo, `${verb} on ${count(Object.keys(undo.values).length, "photo")}`, { onUndone });
    setLast(to);
    setError(undefined);
    onChanged();
  }).catch(setError);

  return h(Dialog, { label: "Edit labels", onClose },
    h("h2", {}, `The ${field.kind === "label" ? "labels" : "keywords"} in ${quoted(field.name)}`),
    h("p", {}, "Give one the name of another to merge the two. Undo takes back each change."),
    h("ul.labels", {}, [...counts.keys()].sort().map((label) => h(LabelRow, { key: label, label, counts, rename, isLast: label === last }))),
    h(Problem, { error }),
    h(".row", {}, h("button", { onClick: onClose }, "Close"), h("small", {}, log.notice)));
}

function LabelRow({ label, counts, rename, isLast }) {
  const input = useRef();
  useLayoutEffect(() => void (isLast && input.current.focus()), [isLast]);
  const [typed, setTyped] = useState(label);
  const to = typed.trim();
  return h("li", {}, h("form.row", { onSubmit: submitting(() => rename(label, to)) },
    h("input", { ref: input, value: typed, "aria-label": `Name of ${label}`, onInput: (event) => setTyped(event.target.value) }),
    h("small", {}, count(counts.get(label), "photo")),
    h("button", { disabled: !to || to === label }, to !== label && counts.has(to) ? "Merge" : "Rename"),
    h("button", { type: "button", "aria-label": `Remove ${label}`, onClick: () => rename(label, null) }, "Remove")));
}
