import { get, showError } from "../api.js";
import { count, empty, h, menu, shown } from "../dom.js";
import { filterInputs, filters } from "../filters.js";
import { endlessGrid } from "../grid.js";
import { adjust } from "../route.js";

const NONE = "\0";

export async function browse(settings, library) {
  const field = library.fields.find((each) => each.name === settings.field);
  const caption = (photo) => ({ caption: Object.values(photo.annotations).map(shown).join(" · ") });
  const { total, element } = await endlessGrid({ ...settings, ...filters(settings) }, caption).catch((error) => {
    showError(error.message); // a mistyped filter must leave the means to mend it
    return { total: 0 };
  });
  const cleared = { label: undefined, low: undefined, high: undefined, without: undefined };
  const fields = [["", "Anything"], ...library.fields.map(({ name }) => [name, name])];
  return [
    h(".toolbar", {},
      folderMenu(settings.folder),
      filterInputs(settings),
      library.fields.length > 0 && menu("With", fields, settings.field, (field) => adjust({ ...cleared, field })),
      field && field.kind !== "score" && labelMenu(field, settings, cleared),
      field?.kind === "score" && [["low", "From"], ["high", "To"]].map(([end, text]) =>
        h("label", {}, h("span", {}, text), h("input", {
          type: "number", step: "any", value: settings[end] ?? "",
          onchange: (event) => adjust({ [end]: event.target.value }),
        }))),
      h("span.aside", {}, count(total, "photo"))),
    total ? element : empty("No photos match", "Try another folder or value."),
  ];
}

function labelMenu(field, settings, cleared) {
  const labels = field.labels.map(([label, photos]) => [label, `${label} (${photos})`]);
  return menu("Value", [["", "Any"], [NONE, "None yet"], ...labels], settings.without ? NONE : settings.label,
    (label) => adjust({ ...cleared, ...(label === NONE ? { without: true } : { label }) }));
}

/** Listing the folders of a large library takes a moment, so the photos do not wait for it. */
function folderMenu(chosen) {
  const element = menu("Folder", [["", "All folders"]], "", (folder) => adjust({ folder }));
  get("folders").then((folders) => {
    for (const { key, name, depth, images } of folders) {
      const text = `${"\u2003".repeat(depth)}${name} (${images})`;
      element.lastChild.append(h("option", { value: key, selected: key === chosen }, text));
    }
  });
  return element;
}
