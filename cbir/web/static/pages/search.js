import { address, build, get, getPrepared, send, thumbnail } from "../api.js";
import { count, empty, fill, h, menu, sentence, shown, tabs } from "../dom.js";
import { filterInputs, filters } from "../filters.js";
import { endlessGrid, grid, tile } from "../grid.js";
import { offer } from "../offer.js";
import { adjust, go, searchFor } from "../route.js";
import { feedback, ids, terms } from "../terms.js";

const FOR_WORDS = "text";
const DEFAULT_K = 24;
const MOST_IN_RANGE = 500; // a wide radius may match the whole library, which is slow to draw
const BINS = 36; // more show finer detail, and more of the sample's noise

export async function upload(file) {
  searchFor({ upload: (await send("POST", "uploads", file)).key });
}

export async function search(settings, library, signal) {
  const { id, upload, words, like, unlike } = settings;
  const blended = words !== undefined || like || unlike;
  if (!id && !upload && !blended) {
    const { element } = await endlessGrid({}, () => ({ action: "search" }));
    const hint = "Type words in the box above, drop or paste a photo here, or click one below.";
    return [h(".dropzone", {}, h("p", {}, hint), uploadButton()), element];
  }
  // An indexed photo is looked up, but words and uploads need the model.
  const needsModel = words !== undefined || upload;
  const spaces = (await get("spaces")).map((space) =>
    ({ ...space, ready: space.built && (!needsModel || space.download === 0) }));
  const offerOf = (title, space) => offer(title, space, library, signal);
  const [aside, section] = await (blended ? byBlend : byPhoto)(settings, spaces, offerOf);
  return h(".split", {}, h("aside", {}, aside, filterInputs(settings)), h("section", {}, section));
}

/** The space that the user chose, or else the best that is ready, or else the best. */
function choose(spaces, name) {
  return spaces.find((each) => each.name === name) ?? spaces.find((each) => each.ready) ?? spaces[0];
}

async function byPhoto(settings, spaces, offerOf) {
  const { id, upload, epsilon } = settings;
  const space = choose(spaces, settings.space);
  const controls = [
    h("img.example", { src: id ? thumbnail(id) : address(`uploads/${upload}`), alt: "The query" }),
    uploadButton(),
    h("button", { onclick: () => go("originals", { id, upload }) }, "Find copies and originals"),
    spaceMenu(spaces, space),
  ];
  if (space.has_model && !space.ready) return [controls, offerOf("This space is not ready", space)];
  const example = { id, upload, space: space.name };
  const k = epsilon ? MOST_IN_RANGE : settings.k ?? DEFAULT_K;
  let found;
  try {
    found = await getPrepared("search", { ...example, ...filters(settings), k, epsilon }, () => build(space.name));
  } catch (error) {
    return [controls, refusal(error)];
  }
  const reach = found.matches.at(-1)?.distance ?? 0;
  const tiles = results(found, "search", id);
  const full = epsilon && tiles.length === MOST_IN_RANGE;
  controls.push(
    tabs([["k", "Nearest k"], ["epsilon", "Within ε"]], epsilon ? "epsilon" : "k",
      (mode) => adjust({ space: space.name, epsilon: mode === "epsilon" ? String(reach) : undefined })),
    !epsilon && kInput(k),
    histogram(example, Number(epsilon ?? reach)),
    funnel(found));
  return [controls, [
    betterSpace(spaces, offerOf),
    heading(`${full ? "The nearest " : ""}${count(tiles.length, "photo")}`),
    tiles.length ? grid(tiles) : empty("Nothing is that near", "Move the slider to the right."),
  ]];
}

async function byBlend(settings, allSpaces, offerOf) {
  const { id, upload, words, k = DEFAULT_K } = settings;
  const spaces = allSpaces.filter((each) => (words === undefined ? each.has_model : each.name === FOR_WORDS));
  const space = choose(spaces, settings.space);
  const controls = [terms(settings), h("button", { onclick: () => go("search") }, "New search"), spaceMenu(spaces, space), kInput(k)];
  const like = [...ids(id), ...ids(settings.like)];
  let found;
  try {
    found = await get("find", { words, upload, like, unlike: ids(settings.unlike), space: space.name, k, ...filters(settings) });
  } catch (error) {
    const title = words === undefined ? "Search by several photos" : "Search by words";
    return [controls, error.status === 409 ? offerOf(title, space) : refusal(error)];
  }
  const tiles = results(found, "view");
  return [[controls, funnel(found)], [
    betterSpace(spaces, offerOf),
    heading(count(tiles.length, "photo")),
    tiles.length ? grid(tiles) : empty("No photos are left", "Every photo is one of the examples."),
  ]];
}

function results({ matches }, action, queryId) {
  return matches.map(({ photo, distance }) => {
    const element = tile(photo, { caption: shown(distance), action });
    if (String(photo.id) !== queryId) element.append(feedback(photo));
    return element;
  });
}

function betterSpace([best], offerOf) {
  return !best.ready && h(".better", {}, offerOf("A better space finds photos by what they show", best));
}

const heading = (text) => h("h2", {}, text, h("small", {}, " with their distances"));
const refusal = (error) => h(".empty", { role: "alert" }, h("h2", {}, "Cannot search"), h("p", {}, sentence(error.message)));

function spaceMenu(spaces, chosen) {
  const options = spaces.map(({ name, has_model, ready }) => [name, has_model && !ready ? `${name} (not ready)` : name]);
  return menu("Space", options, chosen.name, (space) => adjust({ space, epsilon: undefined }));
}

function kInput(k) {
  return h("label", {}, h("span", {}, "k"),
    h("input", { type: "number", min: 1, max: 1000, value: k, onchange: (event) => adjust({ k: event.target.value }) }));
}

function uploadButton() {
  const input = h("input", { type: "file", hidden: true, onchange: () => upload(input.files[0]) });
  return [h("button", { onclick: () => input.click() }, "Upload a photo"), input];
}

/** A slider for epsilon, over the distances to a sample of the library. */
function histogram(example, radius) {
  const bars = h(".bars", { "aria-hidden": true });
  const readout = h("output");
  const slider = h("input", { type: "range", step: "any", max: 2 * radius, value: radius, "aria-label": "Epsilon" });
  slider.onchange = () => adjust({ space: example.space, epsilon: slider.value });
  getPrepared("distances", example, () => build(example.space)).then((distances) => {
    const farthest = Math.max(...distances, radius) || 1;
    const heights = Array(BINS).fill(0);
    for (const distance of distances) heights[Math.min(BINS - 1, Math.floor(BINS * distance / farthest))]++;
    slider.oninput = () => {
      readout.value = `ε = ${shown(Number(slider.value))}`;
      fill(bars, heights.map((height, bin) =>
        h(bin * farthest / BINS < slider.value ? "i.within" : "i", { "--share": height / Math.max(...heights) })));
    };
    slider.max = farthest;
    slider.value = radius;
    slider.oninput();
  });
  return h(".histogram", {}, h("h3", {}, "Distances", readout), bars, slider);
}

function funnel({ stages, matches, coordinates, full_scan }) {
  const left = [...stages.map((stage) => stage.candidates), matches.length];
  const saving = full_scan / coordinates;
  return h(".funnel", {},
    h("h3", {}, "Ruled out at each level"),
    stages.map(({ level }, n) => h("div", { "--share": Math.sqrt(left[n] / left[0]) },
      h("span", {}, level), h("span", {}, `${shown(Math.max(0, left[n] - left[n + 1]))} of ${shown(left[n])}`))),
    h("p", {}, saving > 1.05 ? `Exact, with ${shown(Number(saving.toPrecision(2)))}× less work than a scan.` : "Exact."));
}
