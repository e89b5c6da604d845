// Lists of photos to give a value, with the values that are suggested.

import { build, getPrepared } from "../api.js";
import { Empty, Tabs } from "../controls.js";
import { Filters, filtersOf } from "../filters.js";
import { itemOf, Sheet } from "../grid/sheet.js";
import { currentField, fieldNamed } from "../labelling/fields.js";
import { inTurn } from "../labelling/saving.js";
import { library } from "../library.js";
import { Failure, useLoad } from "../loading.js";
import { adjust, filterSettings, listAddress } from "../route.js";
import { h, useRef } from "../ui.js";
import { count, quoted, shown } from "../words.js";

const LISTS = [["useful", "Most useful"], ["open", "Suggestions"], ["suspect", "Suspect"]];
// Photos in a list. A longer one needs fewer reloads, but its suggestions go stale as values are set.
const LIMITS = { useful: 40, open: 500, suspect: 100 };

export function Label({ settings }) {
  return library.version && h(Lists, { settings });
}

function Lists({ settings }) {
  const usual = useRef(currentField().name); // another tab's choice must not change this one's
  const field = fieldNamed(settings.field?.trim().toLowerCase() || usual.current);
  const lists = LISTS.filter(([name]) => name !== "suspect" || field.kind !== "keywords");
  const which = lists.find(([name]) => name === settings.list)?.[0] ?? "useful";
  const name = listAddress({ field: field.name });
  const listed = useLoad(async () => ({ name, ...(await suggestions(field, which, settings)) }), [name]);
  const { data, error, stale, reload } = listed;
  const heading = (value, commands) => [
    h("span", {}, value || "No suggestion"),
    value && [h("small", {}, `${count(commands.inSection(value).length, "photo")}, surest first`), h("button", { onClick: () => commands.acceptSection(value) }, "Accept all")],
  ];
  return [
    h(".toolbar", {},
      h(Tabs, { options: lists, value: which, onChoose: (list) => adjust({ list }) }),
      h(Filters, { settings }),
      h("span.aside", {}, h("progress", { max: library.images, value: field.given }), ` ${shown(field.given)} of ${count(library.images, "photo")}`)),
    error && h(Failure, { title: "Cannot make suggestions", ...listed }),
    h(Sheet, {
      ...(data ?? NOTHING), field, stale: stale && !error, isQueue: true, action: "select", refresh: reload, heading, caption,
      empty: data && !listed.loading && h(Finished, { field, which, settings }),
    }),
  ];
}

/** The dock stays while there is no list, so that another field can be chosen. */
const NOTHING = { name: "", items: [] };

async function suggestions(field, which, settings) {
  const asOf = await inTurn(() => performance.now());
  await prepare();
  const asked = { ...(await filtersOf(settings)), field: field.name, which, limit: LIMITS[which] };
  let found = await getPrepared("suggestions", asked, prepare);
  const isGrouped = which === "open" && field.kind !== "score" && found.some(({ value }) => value !== null);
  const sectionOf = ({ value }) => (isGrouped ? shown(value) ?? "" : undefined);
  if (isGrouped) found = [...Map.groupBy(found.sort((a, b) => b.confidence - a.confidence), sectionOf).values()].flat();
  const items = found.map(({ photo, ...suggestion }) => itemOf(photo, {
    suggestion,
    section: sectionOf(suggestion),
    // Only the Suspect list is about a photo's own value, so only there may one be replaced.
    seen: which === "suspect" ? photo.annotations[field.name] ?? null : null,
  }));
  return { items, asOf };
}

/** Suggestions come from the best space that is ready, so they go on if one cannot be built. */
async function prepare() {
  const tryToBuild = (space) => build(space).then(() => true, () => false);
  const ready = await Promise.all(library.begun.map(tryToBuild));
  if (!ready.includes(true)) await tryToBuild("appearance");
}

/** The suggested value and how sure it is, after the value that it would replace. */
function caption({ suggestion: { value, confidence, uncertainty }, seen }) {
  return value !== null && [
    seen !== null && `${shown(seen)} → `,
    h("b", {}, shown(value)),
    confidence !== null && ` ${Math.round(100 * confidence)}%`,
    uncertainty !== null && ` ± ${shown(uncertainty)}`,
  ];
}

function Finished({ field, which, settings }) {
  if (which === "suspect") return h(Empty, { title: "Nothing looks wrong" }, "Values that their neighbours disagree with appear here.");
  return Object.values(filterSettings(settings)).some(Boolean)
    ? h(Empty, { title: "Nothing is left here" }, `No photo that passes these filters lacks a value in ${quoted(field.name)}.`)
    : h(Empty, { title: "All done" }, `Every photo has a value in ${quoted(field.name)}. Browse shows them, and can change them.`);
}
