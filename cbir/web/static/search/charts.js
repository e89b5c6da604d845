// Pictures of a search: how far away the photos are, and how few had to be compared.

import { build, getPrepared } from "../api.js";
import { useLoad } from "../loading.js";
import { h, useLayoutEffect, useState } from "../ui.js";
import { shown } from "../words.js";

const BINS = 36; // more show finer detail, and more of the sample's noise

/** A slider for the radius, over the distances to a sample of the library. */
export function Radius({ example, radius, onChoose }) {
  const { data: distances = [] } = useLoad(() => getPrepared("distances", example, () => build(example.space)), example);
  const [dragged, setDragged] = useState();
  useLayoutEffect(() => setDragged(undefined), [radius]);
  const [value, farthest] = [dragged ?? radius, Math.max(...distances, radius) || 1];
  const heights = Array(BINS).fill(0);
  for (const distance of distances) heights[Math.min(BINS - 1, Math.floor(BINS * distance / farthest))]++;
  return h(".histogram", {},
    h("h3", {}, "Distances", h("output", {}, `ε = ${shown(value)}`)),
    h(".bars", { "aria-hidden": true }, distances.length > 0 && heights.map((height, bin) =>
      h("i", { class: { within: bin * farthest / BINS < value }, style: { "--share": height / Math.max(...heights) } }))),
    h("input", {
      type: "range", step: "any", max: farthest, value, "aria-label": "Epsilon",
      onInput: ({ target }) => setDragged(Number(target.value)), onChange: ({ target }) => onChoose(target.value),
    }));
}

export function Funnel({ stages, total, coordinates, full_scan }) {
  const left = [...stages.map((stage) => stage.candidates), total];
  const saving = full_scan / coordinates;
  return h(".funnel", {},
    h("h3", {}, "Ruled out at each level"),
    stages.map(({ level }, n) => h("div", { style: { "--share": Math.sqrt(left[n] / left[0]) } },
      h("span", {}, level), h("span", {}, `${shown(Math.max(0, left[n] - left[n + 1]))} of ${shown(left[n])}`))),
    h("p", {}, saving > 1.05 ? `Exact, with ${shown(Number(saving.toPrecision(2)))}× less work than a scan.` : "Exact."));
}
