// Offer a space that is missing, and follow its build. Only this button may start a download.

import { poll, send } from "./api.js";
import { count, fill, h, sentence, shown } from "./dom.js";
import { redraw } from "./route.js";

const POLL_MS = 500; // sooner gives a smoother bar, and takes more time from the build

/** The page is drawn again when the build ends, unless `signal` says that it has been left. */
export function offer(title, space, library, signal) {
  const status = h("div");
  const action = space.download === 0 ? "Build" : "Download";
  const button = h("button.primary", { onclick: start }, space.built || action === "Build" ? action : "Download and build");

  async function start() {
    button.disabled = true;
    try {
      await follow(await send("POST", `builds/${space.name}`));
    } finally {
      button.disabled = false;
    }
  }

  async function follow(build) {
    while (build.running && !signal.aborted) {
      fill(status, progress(build));
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      build = await poll(`builds/${space.name}`);
    }
    if (build.error) showButton(build.error);
    else if (!signal.aborted) redraw();
  }

  function showButton(error) {
    if (error) fill(button, "Try again");
    fill(status, error && h("p.fault", { role: "alert" }, sentence(error)), button);
  }

  if (space.build.running) follow(space.build);
  else showButton(space.build.error);
  return h(".offer", {}, h("h2", {}, title), h("p", {}, cost(space, library)), status);
}

function cost({ name, built, download }, { images, begun }) {
  const size = download === null ? "of unknown size" : `of ${shown(Math.ceil(download / 1e6))} MB`;
  const model = download === 0 ? "There is nothing to download." : `Its model is a download ${size}.`;
  if (built) return `The ${name} space is built. ${model}`;
  const work = begun.includes(name) ? "finished" : "built";
  return `The ${name} space must be ${work} for ${count(images, "photo")}. ${model}`;
}

function progress({ job, done, total, seconds_left }) {
  const facts = [total && `${shown(done)} of ${shown(total)}`, seconds_left && `about ${duration(seconds_left)} left`];
  return [
    h("p", {}, job),
    h("progress", total ? { max: total, value: done, "aria-label": job } : { "aria-label": job }),
    h("small", {}, facts.filter(Boolean).join(", ")),
  ];
}

function duration(seconds) {
  if (seconds < 90) return count(Math.ceil(seconds), "second");
  return count(Math.round(seconds / 60), "minute");
}
