// Narrow any page by folder, date and value, as --in, --taken and --where do.

import { poll, send } from "./api.js";
import { Entry, Menu } from "./controls.js";
import { library } from "./library.js";
import { useLoad } from "./loading.js";
import { adjust, filterSettings } from "./route.js";
import { h, pause, useState } from "./ui.js";

const NONE = "\0";
const NO_VALUE = { label: undefined, without: undefined, low: undefined, high: undefined };
let dating;

/** Return the API's filters for these settings. */
export async function filtersOf(settings) {
  const { folder, taken, where = "", order } = settings;
  // An older library learns its dates now. If it cannot, the request that needs them says why.
  if (taken || where || order) await (dating ??= send("POST", "dates").catch(() => (dating = undefined)));
  return { folder, taken, where: [...where.split(";").filter((test) => test.trim()), ...valueTest(settings)] };
}

function valueTest({ with: field, label, without, low = "", high = "" }) {
  if (!field) return [];
  if (without) return [`${field}=`];
  if (label) return [`${field}==${label}`];
  return [low || high ? `${field}=${low}..${high}` : `${field}!=`];
}

/** On a narrow screen they fold away behind a button. */
export function Filters({ settings }) {
  const [isOpen, setOpen] = useState(false);
  const field = library.fields.find(({ name }) => name === settings.with);
  const active = Object.values(filterSettings(settings)).some(Boolean);
  const entry = (name, label, properties) =>
    h(Entry, { label, value: settings[name], onEnter: (value) => adjust({ [name]: value, offset: undefined }), ...properties });
  const names = new Set([...library.fields.map(({ name }) => name), settings.with].filter(Boolean));
  return [
    h("button.unfold", { "aria-expanded": isOpen, "data-repeats": true, onClick: () => setOpen(!isOpen) }, active ? "Filters (on)" : "Filters"),
    h(".filters", { class: { open: isOpen } },
      h(FolderMenu, { chosen: settings.folder }),
      entry("taken", "Taken", { placeholder: "2019-06..2020" }),
      entry("where", "Where", { placeholder: "rating>=4" }),
      names.size > 0 && h(Menu, {
        label: "With",
        options: [["", "Anything"], ...[...names].map((name) => [name, name])],
        value: settings.with,
        onChoose: (name) => adjust({ ...NO_VALUE, with: name, offset: undefined }),
      }),
      field && h(ValueMenu, { field, settings }),
      field?.kind === "score" && !settings.without &&
        [entry("low", "From", { isNumber: true }), entry("high", "To", { isNumber: true })]),
  ];
}

function ValueMenu({ field, settings }) {
  const counts = new Map([...(settings.label ? [[settings.label, 0]] : []), ...field.labels]);
  return h(Menu, {
    label: "Value",
    options: [["", "Any"], [NONE, "None yet"], ...[...counts].map(([label, photos]) => [label, `${label} (${photos})`])],
    value: settings.without ? NONE : settings.label,
    onChoose: (label) => adjust({ ...NO_VALUE, offset: undefined, ...(label === NONE ? { without: true } : { label }) }),
  });
}

/** Listing the folders of a large library takes a moment, so the photos go first. */
function FolderMenu({ chosen }) {
  const { data = [] } = useLoad(async () => {
    await pause(Math.min(library.images ?? 0, 100_000) / 100);
    return library.images ? poll("folders") : [];
  }, [library.images]);
  const options = data.map(({ key, name, depth, images }) => [key, `${"\u2003".repeat(depth)}${name} (${images})`]);
  if (chosen && !data.some(({ key }) => key === chosen)) options.push([chosen, chosen]);
  return h(Menu, { label: "Folder", options: [["", "All folders"], ...options], value: chosen, onChoose: (folder) => adjust({ folder, offset: undefined }) });
}
