// What a search is made of: words, a photo, and the results that it should be more or less like.

import { address, thumbnail } from "../api.js";
import { adjust, current, go } from "../route.js";
import { h } from "../ui.js";

export const ids = (list) => (list ? list.split(",") : []);

/** Change the terms. The radius goes, since the distances will be on another scale. */
const change = (terms) => adjust({ ...terms, epsilon: undefined });

/** Set the words of the search that is on show, or begin one. */
export function searchByWords(words) {
  const { page, settings } = current();
  const kept = page === "search" ? settings : {};
  const hasPhotos = kept.id || kept.upload || kept.like;
  // The address drops an empty value, so a space stands for no words, which the server explains.
  go("search", { ...kept, space: undefined, epsilon: undefined, words: words.trim() || (hasPhotos ? "" : " ") });
}

/** The two buttons on a result. */
export function Feedback({ id, isTabbable }) {
  const add = (kind) => change({ [kind]: [...new Set([...ids(current().settings[kind]), String(id)])].join() });
  const button = (kind, text, sign) =>
    h("button", { "aria-label": text, title: text, tabIndex: isTabbable ? 0 : -1, onClick: () => add(kind) }, sign, h("span", {}, text));
  return h(".feedback", {}, button("like", "More like this", "+"), button("unlike", "Less like this", "−"));
}

/** Every term, with a button that removes it. */
export function Terms({ settings }) {
  const { words, id, upload } = settings;
  const term = (content, name, without) =>
    h("li", {}, content, h("button", { "aria-label": `Remove ${name}`, onClick: () => change(without) }, "×"));
  const photo = (src, without) => term(h("img", { src, alt: "" }), "this photo", without);
  const listed = (kind) => ids(settings[kind]).map((each, _, all) =>
    photo(thumbnail(each), { [kind]: all.filter((other) => other !== each).join() }));
  const groups = {
    Words: words?.trim() ? [term(h("span", {}, words), "the words", { words: undefined })] : [],
    Like: [
      id && photo(thumbnail(id), { id: undefined }),
      upload && photo(address(`uploads/${encodeURIComponent(upload)}`), { upload: undefined }),
      ...listed("like"),
    ].filter(Boolean),
    "Not like": listed("unlike"),
  };
  return Object.entries(groups).map(([title, items]) =>
    items.length > 0 && h(".terms", {}, h("h3", {}, title), h("ul", { "aria-label": title }, items)));
}
