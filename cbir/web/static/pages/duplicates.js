import { address, get, send } from "../api.js";
import { compare } from "../compare.js";
import { bytes, count, empty, fill, folderOf, h, tabs } from "../dom.js";
import { grid, tile } from "../grid.js";
import { moveSurplus } from "../moving.js";
import { adjust } from "../route.js";

const DISMISSED = "dismissed";
const TABS = [["identical", "Identical files"], ["copies", "Edited copies"], ["similar", "Similar shots"], [DISMISSED, "Dismissed"]];
const PAGE = 100; // groups; more need less paging, but take longer to draw

/** Every change fetches this page of the list again, so that totals follow and paging skips nothing. */
export async function duplicates({ strictness = "copies", offset = 0 }) {
  const page = h("div");
  const start = Number(offset);
  const turn = (by, text) => h("button", { onclick: () => adjust({ offset: Math.max(0, start + by) }) }, text);

  async function draw(notice) {
    const { tools, groups, more } = await (strictness === DISMISSED ? dismissed : grouped)(strictness, start, change);
    const nothing = strictness === DISMISSED ? "Nothing is dismissed" : "No duplicates";
    fill(page,
      h(".toolbar", {}, tabs(TABS, strictness, (strictness) => adjust({ strictness, offset: undefined })), tools),
      groups.length ? h(".groups", {}, groups) : empty(start ? "No more groups" : nothing),
      h(".row", {}, start > 0 && turn(-PAGE, "← Previous"), more && turn(PAGE, "More →")),
      notice && h(".toast", { role: "status" }, notice));
  }

  async function change(action) {
    page.inert = true;
    try {
      const notice = await action();
      await draw(notice && [h("span", {}, notice.text), notice.undo && button("Undo", () => change(notice.undo))]);
    } finally {
      page.inert = false;
    }
  }

  await draw();
  return page;
}

/** The second half of a double click would fall on the next group. */
const button = (text, action) => h("button", { onclick: (event) => event.detail < 2 && action() }, text);

async function grouped(strictness, offset, change) {
  if (strictness !== "identical") await send("POST", "duplicates/scan", { strictness });
  const { total, size, groups } = await get("duplicates", { strictness, offset, limit: PAGE });
  const title = "Only the files that are safe to delete, as checked on disk";
  const tools = [
    total > 0 && h("button", { title, onclick: () => moveSurplus(strictness, change) }, "Move the surplus…"),
    total > 0 && h("a.button", { title, href: address("duplicates.csv", { strictness }) }, "Export list"),
    h("span.aside", {}, `${count(total, "group")}, with ${bytes(size)} in copies. Nothing here deletes a file.`),
  ];
  return { tools, groups: groups.map((each) => group(each, change)), more: offset + PAGE < total };
}

function group({ keep, reason, copies }, change) {
  const ids = [keep.id, ...copies.map(({ photo }) => photo.id)];
  const dismiss = (text, path, body) => change(async () => {
    await send("POST", path, body);
    const [{ id }] = await get("dismissals", { limit: 1 });
    return { text, undo: () => send("DELETE", `dismissals/${id}`) };
  });
  const choose = (photo) => change(async () => {
    await send("POST", "keepers", { ids: [photo.id] });
    return { text: `Keeping ${photo.name}.`, undo: () => send("POST", "keepers", { ids: [photo.id], undo: true }) };
  });
  const keeper = card(keep, `Keep: ${reason}`, () => compare(keep, copies[0].photo));
  keeper.classList.add("keeper");
  const cards = copies.map(({ photo, change: edit, confirmed }) =>
    card(photo, confirmed ? edit : `${edit}, unconfirmed`, () => compare(keep, photo),
      button("Keep this", () => choose(photo)),
      button("Take out", () => dismiss(`${photo.name} is out of its group.`, "dismissals", { id: photo.id, group: ids }))));
  return h("section.group", {}, grid([keeper, ...cards]),
    h(".row", {},
      button("Compare", () => compare(keep, copies[0].photo)),
      button("Not duplicates", () => dismiss(`The group of ${keep.name} is dismissed.`, "distinct", { ids }))));
}

async function dismissed(_, offset, change) {
  const found = await get("dismissals", { offset, limit: PAGE + 1 });
  const groups = found.slice(0, PAGE).map(({ id, photos, taken_out }) =>
    h("section.group", {},
      grid([...(taken_out ? [card(taken_out, "Taken out")] : []), ...photos.map((photo) => card(photo))]),
      button("Restore", () => change(() => send("DELETE", `dismissals/${id}`)))));
  return { groups, more: found.length > PAGE };
}

function card(photo, title, onclick, ...buttons) {
  return tile(photo, {
    onclick,
    caption: [
      title && h("b", {}, title),
      h("span", {}, `${photo.width} × ${photo.height}, ${bytes(photo.size)}`),
      h("span.name", {}, photo.name),
      h("span", {}, folderOf(photo)),
      h(".row", {}, buttons),
    ],
  });
}
