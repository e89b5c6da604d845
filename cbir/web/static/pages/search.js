// Search by a photo, or by a blend of words and photos.

import { address, build, get, getPrepared, thumbnail } from "../api.js";
import { Empty, Entry, Menu, Tabs } from "../controls.js";
import { Filters, filtersOf } from "../filters.js";
import { itemOf, Sheet } from "../grid/sheet.js";
import { Failure, useLoad } from "../loading.js";
import { adjust, go, listAddress } from "../route.js";
import { Funnel, Radius } from "../search/charts.js";
import { Offer } from "../search/offer.js";
import { Feedback, ids, Terms } from "../search/terms.js";
import { h, useRef } from "../ui.js";
import { count, shown } from "../words.js";
import { Browse } from "./browse.js";

const FOR_WORDS = "text";
const DEFAULT_K = 24;

export function Search({ settings, upload }) {
  const isBlend = settings.words !== undefined || Boolean(settings.like || settings.unlike);
  if (settings.id || settings.upload || isBlend) return h(Results, { settings, isBlend, upload });
  return [
    h(".dropzone", {}, h("p", {}, "Type words in the box above, drop or paste a photo here, or click one below."), h(UploadButton, { upload })),
    h(Browse, { settings, action: "search" }),
  ];
}

function Results({ settings, isBlend, upload }) {
  const name = listAddress();
  const searched = useLoad(async () => ({ name, ...(await search(settings, isBlend)) }), [name]);
  const { data = {}, stale, reload } = searched;
  const { spaces, space, found, items, lacksSpace } = data;
  const error = searched.error ?? data.error;
  const aside = useRef();
  const feedback = (item, isTabbable) => String(item.id) !== settings.id && h(Feedback, { id: item.id, isTabbable });
  const offerTitle = settings.words !== undefined ? "Search by words" : isBlend ? "Search by several photos" : "This space is not ready";
  return h(".split", {},
    h("section", {},
      error && h(Failure, { title: "Cannot search", error, reload }),
      lacksSpace && h(Offer, { key: space.name, title: offerTitle, space, onBuilt: reload }),
      found && [
        h(".row.heading", {},
          h("h2", {}, count(found.total, "photo"), h("small", {}, found.total > items.length ? `, the nearest ${shown(items.length)} shown` : " with their distances")),
          found.total > items.length && h("button", { onClick: () => adjust({ all: settings.epsilon }) }, `Show all ${shown(found.total)}`),
          h("button.unfold.aside", { onClick: () => aside.current.scrollIntoView() }, "Settings ↓")),
        h(Sheet, {
          name: data.name, items, stale, refresh: reload, caption: (item) => shown(item.distance), overlay: feedback, tools: (item) => feedback(item, true),
          empty: h(Empty, { title: "No photos match" }, settings.epsilon ? "Try a wider radius." : "The filters and the examples leave none."),
        }),
        !spaces[0].ready && h(".better", {},
          h(Offer, { key: spaces[0].name, title: "A better space finds photos by what they show", space: spaces[0], onBuilt: reload })),
      ]),
    h("aside", { ref: aside },
      isBlend ? h(Blend, { settings }) : h(Example, { settings, upload }),
      spaces && h(Menu, {
        label: "Space",
        options: spaces.map(({ name, has_model, ready }) => [name, has_model && !ready ? `${name} (not ready)` : name]),
        value: space.name,
        onChoose: (space) => adjust({ space, epsilon: undefined }),
      }),
      h(Reach, { settings, isBlend, space: lacksSpace ? undefined : space?.name, farthest: items?.at(-1)?.distance }),
      found && h(Funnel, found),
      h(Filters, { settings })));
}

/** A refusal is part of the answer, so that the settings which could mend it stay on show. */
async function search(settings, isBlend) {
  const { id, upload, words, k = DEFAULT_K, epsilon } = settings;
  // An indexed photo is looked up, but words and uploads need the model.
  const needsModel = words !== undefined || upload;
  const spaces = (await get("spaces"))
    .filter((each) => !isBlend || (words === undefined ? each.has_model : each.name === FOR_WORDS))
    .map((each) => ({ ...each, ready: each.built && (!needsModel || each.download === 0) }));
  const space = spaces.find(({ name }) => name === settings.space) ?? spaces.find(({ ready }) => ready) ?? spaces[0];
  if (settings.space && !isBlend && space.name !== settings.space) return { spaces, space, error: new Error(`There is no space “${settings.space}”.`) };
  if (!/^\d+$/.test(k)) return { spaces, space, error: new Error("The number of photos, k, must be a whole number from 1 to 1,000.") };
  if (!isBlend && space.has_model && !space.ready) return { spaces, space, lacksSpace: true };
  const asked = { upload, space: space.name, ...(await filtersOf(settings)) };
  const limit = epsilon && settings.all === epsilon ? Number.MAX_SAFE_INTEGER : undefined;
  try {
    const found = await (isBlend
      ? get("find", { ...asked, k, words, like: [...ids(id), ...ids(settings.like)], unlike: ids(settings.unlike) })
      : getPrepared("search", { ...asked, id, ...(epsilon ? { epsilon, limit } : { k }) }, () => build(space.name)));
    return { spaces, space, found, items: found.matches.map(({ photo, distance }) => itemOf(photo, { distance })) };
  } catch (error) {
    if (!error.status) throw error;
    return isBlend && error.status === 409 ? { spaces, space, lacksSpace: true } : { spaces, space, error };
  }
}

const Blend = ({ settings }) => [h(Terms, { settings }), h("button", { onClick: () => go("search") }, "New search")];

function Example({ settings: { id, upload: key }, upload }) {
  return [
    h("img.example", { src: id ? thumbnail(id) : address(`uploads/${encodeURIComponent(key)}`), alt: "The query" }),
    h(UploadButton, { upload }),
    h("button", { onClick: () => go("originals", { id, upload: key }) }, "Find copies and originals"),
  ];
}

/** The nearest k, or all within a radius. */
function Reach({ settings, isBlend, space, farthest = 0 }) {
  const { id, upload, k = DEFAULT_K } = settings;
  const epsilon = isBlend ? undefined : settings.epsilon;
  const setRadius = (epsilon) => adjust({ space: space ?? settings.space, epsilon });
  return [
    !isBlend && h(Tabs, {
      options: [["k", "Nearest k"], ["epsilon", "Within ε"]],
      value: epsilon ? "epsilon" : "k",
      onChoose: (mode) => setRadius(mode === "epsilon" ? String(farthest) : undefined),
    }),
    !epsilon && h(Entry, { label: "k", type: "number", min: 1, max: 1000, value: k, onEnter: (k) => adjust({ k }) }),
    epsilon && h(Entry, { label: "Radius", isNumber: true, value: epsilon, onEnter: setRadius }),
    !isBlend && space && h(Radius, { example: { id, upload, space }, radius: Number(epsilon ?? farthest) || 0, onChoose: setRadius }),
  ];
}

function UploadButton({ upload }) {
  const input = useRef();
  const onChange = ({ target }) => {
    if (target.files.length) upload(target.files[0]);
    target.value = ""; // so that the same file can be chosen again
  };
  return [h("button", { onClick: () => input.current.click() }, "Upload a photo"), h("input", { ref: input, type: "file", hidden: true, onChange })];
}
