// Show what moving the surplus would do, and do it once the user agrees.

import { send } from "./api.js";
import { count, fill, h, openDialog, sentence } from "./dom.js";

export function moveSurplus(strictness, change) {
  const folder = h("input", { required: true, placeholder: "~/surplus", oninput: () => fill(plan) });
  const plan = h(".plan");
  const dialog = openDialog("dialog.moving", { "aria-label": "Move the surplus" },
    h("h2", {}, "Move the surplus"),
    h("p", {}, "Files keep their relative paths, and ", h("code", {}, "cbir restore FOLDER"), " puts them back."),
    h("form.row", { onsubmit: showPlan }, h("label", {}, h("span", {}, "Folder"), folder), h("button", {}, "Show what would move"),
      h("button", { type: "button", onclick: () => dialog.close() }, "Cancel")),
    plan);

  async function showPlan(event) {
    event.preventDefault();
    const asked = { strictness, folder: folder.value.trim() };
    fill(plan, "Checking the files…");
    try {
      const { moves, left } = await send("POST", "duplicates/move", asked);
      const agree = () => {
        dialog.close();
        change(() => move({ ...asked, ids: moves.map(({ id }) => id) }));
      };
      fill(plan,
        moves.length ? h("button.primary", { onclick: agree }, `Move ${count(moves.length, "file")}`) : "Nothing is safe to move.",
        h("ul", {}, moves.map(({ path, to }) => h("li", {}, `${path} → ${to}`))),
        left.length > 0 && [h("h3", {}, "These stay"), h("ul", {}, left.map(([path, why]) => h("li", {}, `${path}: ${why}`)))]);
    } catch (error) {
      fill(plan, h("p", { role: "alert" }, sentence(error.message)));
    }
  }
}

async function move(asked) {
  const { moves } = await send("POST", "duplicates/move", asked);
  const stayed = asked.ids.length - moves.length;
  const rest = stayed ? ` ${count(stayed, "file")} could not be moved, and stayed in place.` : "";
  return { text: `Moved ${count(moves.length, "file")} to ${asked.folder}.${rest}` };
}
