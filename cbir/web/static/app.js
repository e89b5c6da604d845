import { get, showError } from "./api.js";
import { empty, fill, h } from "./dom.js";
import { browse } from "./pages/browse.js";
import { duplicates } from "./pages/duplicates.js";
import { label } from "./pages/label.js";
import { originals } from "./pages/originals.js";
import { api } from "./pages/reference.js";
import { search, upload } from "./pages/search.js";
import { current } from "./route.js";
import { searchByWords } from "./terms.js";

const pages = { browse, search, label, duplicates, originals, api };
const main = document.querySelector("main");
const wordsForm = document.querySelector("header form");
let visit;

async function show() {
  visit?.abort();
  visit = new AbortController();
  const { signal } = visit;
  const { page, settings } = current();
  showError("");
  document.querySelector("dialog")?.close();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${page}` ? "page" : null;
  }
  const library = await get("library");
  const draw = Object.hasOwn(pages, page) ? pages[page] : browse;
  const content = library.images || page === "api"
    ? await draw(settings, library, signal)
    : empty("This library is empty", "Run ", h("code", {}, "cbir index FOLDER"), " in a terminal, then reload this page.");
  if (signal.aborted) return;
  // A control that changed the address keeps the keyboard, though it has been drawn anew.
  const controls = () => [...main.querySelectorAll(":is(.toolbar, aside) :is(input, select, button)")];
  const focused = main.dataset.page === page ? controls().indexOf(document.activeElement) : -1;
  fill(main, content);
  main.dataset.page = page;
  scrollTo(0, 0);
  controls()[focused]?.focus();
}

function searchWith(event, files) {
  if (!files.length) return;
  event.preventDefault();
  upload(files[0]);
}

/** Only a new address changes the box, so a build that ends does not undo what is being typed. */
function showWords() {
  wordsForm.words.value = current().settings.words?.trim() ?? "";
}

wordsForm.onsubmit = (event) => {
  event.preventDefault();
  searchByWords(wordsForm.words.value);
};
addEventListener("hashchange", showWords);
addEventListener("hashchange", show);
addEventListener("redraw", show);
addEventListener("unhandledrejection", (event) => showError(event.reason.message));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => searchWith(event, event.dataTransfer.files));
addEventListener("paste", (event) => searchWith(event, event.clipboardData.files));
showWords();
show();
