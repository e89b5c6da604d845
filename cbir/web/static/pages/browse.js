// The whole library. Its list stays as it was fetched, so nothing shifts while `index` runs.

import { get, poll } from "../api.js";
import { Empty, Menu } from "../controls.js";
import { Filters, filtersOf } from "../filters.js";
import { hasPlace } from "../grid/list.js";
import { Sheet } from "../grid/sheet.js";
import { library } from "../library.js";
import { Failure, useLoad } from "../loading.js";
import { adjust, listAddress } from "../route.js";
import { h, pause, useMemo, useRef, useState } from "../ui.js";
import { count, monthName, shown } from "../words.js";

const ORDERS = [["", "Folder and name"], ["newest", "Newest first"], ["oldest", "Oldest first"]];
// Listing 100,000 takes a third of a second, so the first few come alone, and their pictures get a head start.
const FIRST_SCREENS = 1000;
const HEAD_START_MS = 300;

export function Browse({ settings, action }) {
  const name = listAddress();
  const asked = async () => ({ ...(await filtersOf(settings)), order: settings.order });
  const fetchItems = async (limit) => itemsOf(await get("listing", { ...(await asked()), limit }), name, library.version);
  const [start, setStart] = useState();
  const listed = useLoad(async () => {
    if (!start && !settings.view && !hasPlace(name)) {
      const first = await fetchItems(FIRST_SCREENS);
      if (first.items.length < FIRST_SCREENS) return first;
      setStart(first);
      await pause(HEAD_START_MS);
    }
    return fetchItems();
  }, [name]);
  const { data, error, reload } = listed;
  const onShow = data ?? (!error && start);
  const jump = useRef();
  return [
    h(".toolbar", {},
      h(Filters, { settings }),
      h(Menu, { label: "Sort", options: ORDERS, value: settings.order, onChoose: (order) => adjust({ order }) }),
      data?.months.length > 0 && h(MonthMenu, { months: data.months, jump }),
      data && h("span.aside", {}, count(data.items.length, "photo"))),
    error && h(Failure, { title: "Cannot list the photos", ...listed }),
    onShow && h(Sheet, {
      name: onShow.name, items: onShow.items, stale: onShow.name !== name, action, jump, refresh: reload, heading: monthName,
      empty: h(Empty, { title: "No photos match" }, "Try another folder or value."),
    }),
    data && !listed.loading && h(News, { shown: data, asked, reload }),
  ];
}

function itemsOf({ ids, shapes, months }, name, version) {
  const sections = months.flatMap(([month, photos]) => Array(photos).fill(month));
  return { name, version, months, items: ids.map((id, n) => ({ id, shape: shapes[n], section: sections[n] })) };
}

function MonthMenu({ months, jump }) {
  let place = 0;
  const options = months.map(([month, photos]) => [String((place += photos) - photos), `${monthName(month)} (${shown(photos)})`]);
  const onChoose = (start) => {
    document.activeElement.blur();
    if (start) jump.current(Number(start));
  };
  return h(Menu, { label: "Jump to", options: [["", "Month…"], ...options], value: "", onChoose });
}

/** Offer what the list would be by now, if that is different. */
function News({ shown: { items, version }, asked, reload }) {
  const since = useRef(version);
  since.current ??= library.version;
  const { data } = useLoad(async () => library.version !== since.current && poll("listing", await asked()), [library.version]);
  const news = useMemo(() => {
    if (!data) return [];
    const listed = new Set(items.map(({ id }) => id));
    const added = data.ids.filter((id) => !listed.has(id)).length;
    const gone = items.length + added - data.ids.length;
    return [added && count(added, "new photo"), gone && `${count(gone, "photo")} no longer in this list`].filter(Boolean);
  }, [data, items]);
  return news.length > 0 && h(".toast", { role: "status" }, news.join(", "), h("button", { onClick: reload }, "Update the list"));
}
