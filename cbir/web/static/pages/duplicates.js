// Review duplicates. Every change fetches this page of the list again, so that totals follow and paging skips nothing.

import { download, get, send } from "../api.js";
import { Empty, Tabs } from "../controls.js";
import { Comparison } from "../duplicates/compare.js";
import { Dismissal, Group, moveBetweenCards } from "../duplicates/groups.js";
import { MoveSurplus } from "../duplicates/moving.js";
import { Filters, filtersOf } from "../filters.js";
import { Failure, useLoad } from "../loading.js";
import { adjust, listAddress } from "../route.js";
import { h, isTyping, useLayoutEffect, useListener, useState } from "../ui.js";
import { bytes, count, sentence } from "../words.js";

const DISMISSED = "dismissed";
const TABS = [["identical", "Identical files"], ["copies", "Edited copies"], ["similar", "Similar shots"], [DISMISSED, "Dismissed"]];
const PAGE = 100; // groups; more need less paging, but take longer to draw

export function Duplicates({ settings }) {
  const { strictness = "copies" } = settings;
  const offset = Math.max(0, Math.floor(settings.offset) || 0);
  const listed = useLoad(() => (strictness === DISMISSED ? dismissals(offset) : groups(strictness, offset, settings)), [listAddress()]);
  const { data, error, loading, reload } = listed;
  const [notice, setNotice] = useState();
  const [isChanging, setChanging] = useState(false);
  const [dialog, setDialog] = useState();
  useLayoutEffect(() => {
    scrollTo(0, 0);
    setDialog(undefined);
  }, [listAddress()]);

  /** An `action` may return a notice: its `text`, and the action that will `undo` it. */
  async function change(action) {
    setChanging(true);
    try {
      setNotice(await action());
      reload();
    } catch (error) {
      setNotice({ text: `Not done. ${sentence(error.message)}`, retry: action });
    }
    setChanging(false);
  }

  useListener("keydown", (event) => {
    if (event.key === "z" && notice?.undo && !isChanging && !dialog && !isTyping(event)) change(notice.undo);
  });
  const onClose = () => setDialog(undefined);
  const compare = (...photos) => setDialog(h(Comparison, { photos, onClose }));
  const turn = (by, text) => h("button", { onClick: () => adjust({ offset: Math.max(0, offset + by) }) }, text);
  const title = "Only the files that are safe to delete, as checked on disk";
  const inert = isChanging || loading;
  return [
    h(".toolbar", {},
      h(Tabs, { options: TABS, value: strictness, onChoose: (strictness) => adjust({ strictness, offset: undefined }) }),
      strictness !== DISMISSED && h(Filters, { settings }),
      data?.total > 0 && h(".row", { inert },
        h("button", { title, onClick: () => setDialog(h(MoveSurplus, { strictness, filters: data.filters, change, onClose })) }, "Move the surplus…"),
        h("button", { title, onClick: () => change(() => download("duplicates.csv", { strictness, ...data.filters })) }, "Export list")),
      data?.filters && h("span.aside", {}, `${count(data.total, "group")}, with ${bytes(data.size)} in copies. Nothing here deletes a file.`)),
    error && h(Failure, { title: "Cannot list the duplicates", ...listed }),
    data && h("div", { inert, class: { stale: listed.stale }, onKeyDown: moveBetweenCards },
      h(".groups", {}, data.groups.map((each) => h(data.filters ? Group : Dismissal, { key: each.keep?.id ?? each.id, ...each, change, compare }))),
      !data.groups.length && h(Empty, { title: offset ? "No more groups" : data.filters ? "No duplicates" : "Nothing is dismissed" }),
      h(".row", {}, offset > 0 && turn(-PAGE, "← Previous"), data.hasMore && turn(PAGE, "More →"))),
    notice && h(".toast", { role: "status", inert }, notice.text,
      notice.undo && h("button", { onClick: () => change(notice.undo) }, "Undo"),
      notice.retry && h("button", { onClick: () => change(notice.retry) }, "Try again")),
    dialog,
  ];
}

async function groups(strictness, offset, settings) {
  const filters = await filtersOf(settings);
  if (strictness !== "identical") await send("POST", "duplicates/scan", { strictness }, filters);
  const found = await get("duplicates", { ...filters, strictness, offset, limit: PAGE });
  return { ...found, filters, hasMore: offset + PAGE < found.total };
}

async function dismissals(offset) {
  const found = await get("dismissals", { offset, limit: PAGE + 1 });
  return { groups: found.slice(0, PAGE), hasMore: found.length > PAGE };
}
