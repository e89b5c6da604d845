// Narrow a page by date and by values, as --taken and --where do.

import { h } from "./dom.js";
import { adjust } from "./route.js";

export function filterInputs(settings) {
  return [["taken", "Taken", "2019-06..2020"], ["where", "Where", "rating>=4; label=dog"]].map(([name, text, placeholder]) =>
    h("label.filter", {}, h("span", {}, text),
      h("input", { placeholder, value: settings[name] ?? "", onchange: (event) => adjust({ [name]: event.target.value.trim() }) })));
}

export const filters = ({ taken, where = "" }) => ({ taken, where: where.split(";").filter((test) => test.trim()) });
