// The frame around every page.

import { send, server } from "./api.js";
import { Empty, submitting } from "./controls.js";
import { Failures } from "./labelling/dock.js";
import { recallFailures } from "./labelling/saving.js";
import { followLibrary, library } from "./library.js";
import { useLoad } from "./loading.js";
import { Browse } from "./pages/browse.js";
import { current, listAddress, searchFor } from "./route.js";
import { searchByWords } from "./search/terms.js";
import { h, mount, pause, useLayoutEffect, useListener, useRef, useState } from "./ui.js";
import { sentence } from "./words.js";

const PAGES = { browse: "Browse", search: "Search", label: "Label", duplicates: "Duplicates", originals: "Originals", api: "Reference" };
const LINKS = { browse: "Browse", search: "Search", label: "Label", duplicates: "Duplicates" };

function App() {
  const { page: named, settings } = current();
  const page = Object.hasOwn(PAGES, named) ? named : "browse";
  // The other pages come later, so that the first screen does not wait for their code.
  const others = useLoad(() => pause(page === "browse" ? 600 : 0).then(() => import("./pages/others.js")), [page === "browse"]);
  const Page = { Browse, ...others.data }[PAGES[page]];
  const [uploadError, setUploadError] = useState();
  useLayoutEffect(() => setUploadError(undefined), [listAddress()]);

  useLayoutEffect(recallFailures, [library.path]);

  const upload = (file) => send("POST", "uploads", file).then(({ key }) => searchFor({ upload: key }), setUploadError);
  const receive = (event, { files }) => {
    if (!files.length) return;
    event.preventDefault();
    upload(files[0]);
  };
  useListener("dragover", (event) => event.preventDefault());
  useListener("drop", (event) => receive(event, event.dataTransfer));
  useListener("paste", (event) => receive(event, event.clipboardData));

  const fault = server.fault ?? (library.error?.status && library.error.message);
  return [
    h("header", {},
      h("a.brand", { href: "#/browse" }, h("img", { src: "/static/icon.svg", alt: "" }), h("span", {}, "cbir")),
      h("nav", { "aria-label": "Pages" }, Object.entries(LINKS).map(([name, text]) =>
        h("a", { href: `#/${name}`, "aria-current": name === page ? "page" : undefined }, text))),
      h(WordsBox, { words: settings.words?.trim() ?? "" }),
      h("a.aside", { href: "#/api" }, "API")),
    h("main", {}, library.images === 0 && page !== "api"
      ? h(Empty, { title: "This library is empty" }, "Run ", h("code", {}, "cbir index FOLDER"), " in a terminal.")
      : Page && h(Page, { settings, upload })),
    h(".notices", {},
      server.job && h("div", { role: "status" }, server.job.name,
        h("progress", server.job.total ? { key: "known", value: server.job.done / server.job.total } : {})),
      (page === "duplicates" || page === "api") && h(Failures),
      fault && h(".fault", { role: "alert" }, sentence(fault)),
      uploadError?.status && h(".fault", { role: "alert" }, sentence(uploadError.message),
        h("button", { "aria-label": "Dismiss", onClick: () => setUploadError(undefined) }, "×"))),
  ];
}

function WordsBox({ words }) {
  const input = useRef();
  useLayoutEffect(() => void (input.current.value = words), [words]);
  const text = "Find photos by words";
  return h("form", { role: "search", onSubmit: submitting((form) => searchByWords(form.words.value)) },
    h("input", { ref: input, type: "search", name: "words", placeholder: text, "aria-label": text, autocomplete: "off", maxLength: 5000 }));
}

/** The second half of a double click would fall on whatever has taken the first one's place. */
function actOnce(event) {
  if (event.detail < 2 || event.target.closest("input, select, label, [data-repeats]")) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", actOnce, { capture: true });
followLibrary();
mount(App);
