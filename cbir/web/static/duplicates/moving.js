// Show what moving the surplus would do, and do it once the user agrees.

import { send } from "../api.js";
import { Dialog, submitting } from "../controls.js";
import { h, useState } from "../ui.js";
import { count, sentence } from "../words.js";

export function MoveSurplus({ strictness, filters, change, onClose }) {
  const [typed, setTyped] = useState("");
  const [plan, setPlan] = useState({});
  const folder = typed.trim();
  const ask = (ids) => send("POST", "duplicates/move", { strictness, folder, ids }, filters);

  function showPlan() {
    setPlan({ folder });
    ask().then((answer) => setPlan({ folder, ...answer }), (error) => setPlan({ folder, error }));
  }

  async function move() {
    const { moves } = await ask(plan.moves.map(({ id }) => id));
    const stayed = plan.moves.length - moves.length;
    const rest = stayed ? ` ${count(stayed, "file")} could not be moved, and stayed in place.` : "";
    return { text: `Moved ${count(moves.length, "file")} to ${folder}.${rest}` };
  }

  function agree() {
    onClose();
    change(move);
  }

  return h(Dialog, { kind: "form.moving", label: "Move the surplus", onClose },
    h("h2", {}, "Move the surplus"),
    h("p", {}, "Files keep their relative paths, and ", h("code", {}, "cbir restore FOLDER"), " puts them back."),
    h("form.row", { onSubmit: submitting(showPlan) },
      h("label", {}, h("span", {}, "Folder"), h("input", { required: true, placeholder: "~/surplus", onInput: ({ target }) => setTyped(target.value) })),
      h("button", {}, "Show what would move"),
      h("button", { type: "button", onClick: onClose }, "Cancel")),
    plan.folder === folder && h(".plan", {}, h(Plan, { ...plan, agree })));
}

function Plan({ moves, left, error, agree }) {
  if (error) return h("p.fault", { role: "alert" }, sentence(error.message));
  if (!moves) return "Checking the files…";
  return [
    moves.length ? h("button.primary", { onClick: agree }, `Move ${count(moves.length, "file")}`) : "Nothing is safe to move.",
    h("ul", {}, moves.map(({ path, to }) => h("li", {}, `${path} → ${to}`))),
    left.length > 0 && [h("h3", {}, "These stay"), h("ul", {}, left.map(([path, why]) => h("li", {}, `${path}: ${why}`)))],
  ];
}
