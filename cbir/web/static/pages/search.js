import { address, build, getPrepared, send, thumbnail } from "../api.js";
import { count, empty, fill, h, menu, shown, tabs } from "../dom.js";
import { endlessGrid, grid, tile } from "../grid.js";
import { adjust, searchFor } from "../route.js";

const MOST_IN_RANGE = 500; // a wide radius may match the whole library, which is slow to draw
const BINS = 36; // more show finer detail, and more of the sample's noise

export async function upload(file) {
  searchFor({ upload: (await send("POST", "uploads", file)).key });
}

export async function search(settings, library) {
  const { id, upload, epsilon, space = "pixels" } = settings;
  if (!id && !upload) {
    const { element } = await endlessGrid({}, () => ({ action: "search" }));
    return [h(".dropzone", {}, h("p", {}, "Drop or paste a photo here, or click one below."), uploadButton()), element];
  }
  const example = { id, upload, space };
  const k = epsilon ? MOST_IN_RANGE : settings.k ?? 24;
  const found = await getPrepared("search", { ...example, k, epsilon }, () => build(space));
  const reach = found.matches.at(-1)?.distance ?? 0;
  const tiles = found.matches.map(({ photo, distance }) => tile(photo, { caption: shown(distance), action: "search" }));
  const full = epsilon && tiles.length === MOST_IN_RANGE;
  return h(".split", {},
    h("aside", {},
      h("img.example", { src: id ? thumbnail(id) : address(`uploads/${upload}`), alt: "The query" }),
      uploadButton(),
      menu("Space", library.spaces.map((name) => [name, name]), space, (space) => adjust({ space, epsilon: undefined })),
      tabs([["k", "Nearest k"], ["epsilon", "Within ε"]], epsilon ? "epsilon" : "k",
        (mode) => adjust({ epsilon: mode === "epsilon" ? String(reach) : undefined })),
      !epsilon && h("label", {}, h("span", {}, "k"),
        h("input", { type: "number", min: 1, max: 1000, value: k, onchange: (event) => adjust({ k: event.target.value }) })),
      histogram(example, Number(epsilon ?? reach)),
      funnel(found)),
    h("section", {},
      h("h2", {}, `${full ? "The nearest " : ""}${count(tiles.length, "photo")}`, h("small", {}, " with their distances")),
      tiles.length ? grid(tiles) : empty("Nothing is that near", "Move the slider to the right.")));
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
  slider.onchange = () => adjust({ epsilon: slider.value });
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
