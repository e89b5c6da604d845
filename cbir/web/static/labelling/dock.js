// The bar that gives values to the chosen photos, and says what became of each change.

import { thumbnail } from "../api.js";
import { Key, Menu, submitting } from "../controls.js";
import { photoOf } from "../grid/details.js";
import { library } from "../library.js";
import { h, redraw, useLayoutEffect, useListener, useRef, useState } from "../ui.js";
import { count, numberOf, sentence, shown } from "../words.js";
import { EditLabels, NewField } from "./dialogs.js";
import { chooseField, fieldNames } from "./fields.js";
import { dismissConflicts, failedIds, insist, log, retryFailures, setFailures } from "./saving.js";
import { shortcuts } from "./shortcuts.js";

const NEW = "\0";
const CONFLICTS_LISTED = 20;
const PROMPTS = { label: "Label", score: "Score", keywords: "Keyword" };

export function Dock({ list, field, commands, isQueue, isViewing, voters }) {
  const [dialog, setDialog] = useState();
  const element = useRef();
  useLayoutEffect(() => {
    // The page leaves room for it, however many rows it has.
    const observer = new ResizeObserver(([{ target }]) =>
      requestAnimationFrame(() => document.documentElement.style.setProperty("--dock", `${target.offsetHeight}px`)));
    observer.observe(element.current);
    return () => observer.disconnect();
  }, [Boolean(library.version)]);
  if (!library.version) return h(".dock.idle", { ref: element });

  const selected = isViewing ? 0 : list.selected.size;
  const button = (text, key, onClick, kind = "") => h(`button${kind}`, { onClick }, text, key && h(Key, { name: key }));
  const choose = (name) => (name === NEW ? setDialog(() => NewField) : chooseField(name));
  const isSuspects = isQueue && list.items.some((item) => item.seen !== null);
  const isBusy = isQueue || isViewing || selected || log.notice || log.failures.length || log.conflicts.length;
  return h(".dock", { ref: element, class: { idle: !isBusy } },
    h(Failures),
    h(Conflicts),
    isQueue && field.given > 0 && field.kind !== "keywords" && h(Voters, { voters }),
    h(".chips", {}, shortcuts(field).map(([digit, value]) =>
      h("button", { key: value, title: value, onClick: () => commands.give(value) }, digit && h(Key, { name: digit }), h("span", {}, value)))),
    h(".row", {},
      h(Menu, {
        key: dialog ? "asking" : "chosen", // so that "New…" does not stay chosen
        label: "Field",
        options: [...[...new Set([...fieldNames(), field.name])].map((name) => [name, name]), [NEW, "New…"]],
        value: field.name,
        onChoose: choose,
        letsGo: true,
      }),
      h(ValueForm, { key: field.name, list, field, commands, isViewing }),
      isQueue && button("Accept", "A", commands.accept, ".primary"),
      isSuspects && button("Keep", "K", commands.keep),
      (!isQueue || isSuspects) && button("Clear", "X", commands.clear),
      button("Undo", "Z", commands.undo),
      isQueue && button("Refresh", "R", commands.refresh)),
    h(".row.status", {},
      selected > 0 && h("b", {}, `${shown(selected)} selected`),
      !isViewing && selected < list.items.length && button("Select all", "", () => list.select(list.items, true), ".link"),
      selected > 0 && button("Select none", "", () => list.select(list.items, false), ".link"),
      field.labels.length > 0 && button(field.kind === "label" ? "Edit labels…" : "Edit keywords…", "", () => setDialog(() => EditLabels), ".link"),
      h("span", { role: "status" }, log.notice),
      !isViewing && h("span.aside.hint", {}, "Arrows move, Space selects, Shift extends, V views")),
    dialog && h(dialog, { field, onClose: () => setDialog(undefined), onChanged: isQueue ? commands.refresh : () => {} }));
}

/** After L, Enter hands the keys back to the photos. After a click, the box keeps them. */
function ValueForm({ list, field, commands, isViewing }) {
  const input = useRef();
  const cameByKey = useRef(false);
  useListener("typelabel", () => {
    input.current.focus();
    cameByKey.current = true;
  });
  const leave = () => {
    input.current.blur();
    if (list.isCursorInView) list.moveTo(list.place);
  };
  const enter = (command) => {
    const typed = input.current.value.trim();
    const value = { label: typed, score: numberOf(typed), keywords: typed.split(",").map((each) => each.trim()).filter(Boolean) }[field.kind];
    const hasPhotos = list.selected.size || (list.current && (list.isCursorInView || isViewing));
    const complaint = hasPhotos ? Number.isNaN(value) && "Type a number, such as 4 or 4.5." : "Select some photos first.";
    if (typed && complaint) {
      input.current.setCustomValidity(complaint);
      input.current.reportValidity();
      return;
    }
    input.current.value = "";
    if (cameByKey.current) leave();
    if (typed) command(value);
  };
  const onKeyDown = (event) => {
    if (event.key !== "Escape") return;
    event.preventDefault();
    event.stopPropagation();
    leave();
  };
  const forgive = () => input.current?.setCustomValidity("");
  const onBlur = () => {
    cameByKey.current = false;
    forgive();
  };
  const prompt = PROMPTS[field.kind];
  return h("form", { onSubmit: submitting(() => enter(commands.give)) },
    h("input", {
      ref: input, "aria-label": prompt, placeholder: prompt, autocomplete: "off", autocapitalize: "off", enterkeyhint: "done",
      onKeyDown, onBlur, onInput: forgive, inputmode: field.kind === "score" ? "decimal" : "text",
    }),
    h("button", {}, field.kind === "keywords" ? "Add" : "Give", h(Key, { name: "L" })),
    field.kind === "keywords" && h("button", { type: "button", onClick: () => enter(commands.remove) }, "Remove"));
}

const Voters = ({ voters = [] }) =>
  h(".voters", {}, voters.length > 0 && h("span", {}, "Voters"), voters.map(({ id, value, weight }) =>
    h("figure", {}, h("img", { src: thumbnail(id), alt: "" }), h("figcaption", {}, `${Math.round(100 * weight)}% ${shown(value)}`))));

export function Failures() {
  if (!log.failures.length) return null;
  return h(".fault.row", { role: "alert" },
    h("span", {}, h("b", {}, `Not saved: ${count(failedIds().size, "photo")}. `), "The last try gave: ", sentence(log.failures.at(-1).why)),
    h("button", { onClick: retryFailures }, "Try again"),
    h("button", { onClick: () => setFailures([]) }, "Discard"));
}

/** The photos that were left alone. They stay listed until the user has dealt with them. */
function Conflicts() {
  const { conflicts } = log;
  if (!conflicts.length) return null;
  const overwrite = (some) => insist(some).catch((error) => {
    log.notice = `Not saved. ${sentence(error.message)}`;
    redraw();
  });
  return h(".fault", { id: "conflicts", role: "alert" },
    h(".row", {},
      h("b", {}, `Not saved: ${count(conflicts.length, "photo")} had a value that you had not seen`),
      conflicts.length > 1 && h("button", { onClick: () => overwrite(conflicts) }, "Change them all"),
      h("button.aside", { "aria-label": "Dismiss", onClick: dismissConflicts }, "×")),
    h("ul", {}, conflicts.slice(0, CONFLICTS_LISTED).map((conflict) => {
      const { change, id, held } = conflict;
      const wanted = change.values[id];
      return h("li", { key: id },
        h("img", { src: thumbnail(id), alt: "" }),
        h("span", {}, photoOf(id)?.name, held === null ? ` now has no ${change.field}` : [` now has the ${change.field} `, h("b", {}, shown(held))]),
        h("button", { onClick: () => overwrite([conflict]) }, wanted === null ? "Clear it" : `Change to ${shown(wanted)}`));
    })));
}
