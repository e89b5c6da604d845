import { address, get, send } from "../api.js";
import { bytes, count, empty, fill, h, tabs } from "../dom.js";
import { grid, tile } from "../grid.js";
import { adjust } from "../route.js";

const LEVELS = [["identical", "Identical files"], ["copies", "Edited copies"], ["similar", "Similar shots"]];
const PAGE = 100; // groups; more need less paging, but take longer to draw

export async function duplicates({ strictness = "copies", offset = 0 }) {
  if (strictness !== "identical") await send("POST", "duplicates/scan", { strictness });
  const { total, size, groups } = await get("duplicates", { strictness, offset, limit: PAGE });
  const turn = (by, text) => h("button", { onclick: () => adjust({ offset: Number(offset) + by }) }, text);
  return [
    h(".toolbar", {},
      tabs(LEVELS, strictness, (strictness) => adjust({ strictness, offset: undefined })),
      total > 0 && h("a.button", {
        href: address("duplicates.csv", { strictness }),
        title: "Only the files that are safe to delete, as checked on disk",
      }, "Export list"),
      h("span.aside", {}, `${count(total, "group")}, with ${bytes(size)} in copies. Nothing here deletes a file.`)),
    total ? h(".groups", {}, groups.map(group)) : empty("No duplicates", "Every picture is in the library once."),
    h(".row", {}, offset > 0 && turn(-PAGE, "← Previous"), Number(offset) + PAGE < total && turn(PAGE, "More →")),
  ];
}

function group({ keep, reason, copies }) {
  const card = (photo, title) => tile(photo, {
    caption: [h("b", {}, title), h("span", {}, `${photo.width} × ${photo.height}, ${bytes(photo.size)}`), h("span", { title: photo.path }, photo.name)],
  });
  const keeper = card(keep, `Keep: ${reason}`);
  keeper.classList.add("keeper");
  const ids = [keep.id, ...copies.map(({ photo }) => photo.id)];
  const button = h("button", {}, "Not duplicates");
  const element = h("section.group", {}, grid([keeper, ...copies.map(({ photo, change }) => card(photo, change))]), button);
  button.onclick = async () => {
    await send("POST", "distinct", { ids, undo: element.classList.contains("dismissed") });
    fill(button, element.classList.toggle("dismissed") ? "Undo" : "Not duplicates");
  };
  return element;
}
