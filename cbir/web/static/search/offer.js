// Offer a space that is missing, and follow its build. Only this button may start a download.

import { poll, send } from "../api.js";
import { library } from "../library.js";
import { h, useEffect, useState } from "../ui.js";
import { count, sentence, shown } from "../words.js";

const POLL_MS = 500; // sooner gives a smoother bar, and takes more time from the build

export function Offer({ title, space, onBuilt }) {
  const [build, setBuild] = useState(space.build);
  const follow = (asking) => asking.then(
    (state) => (state.running || state.error ? setBuild(state) : onBuilt()),
    (error) => setBuild({ error: error.message }));
  useEffect(() => {
    const timer = build.running && setTimeout(() => follow(poll(`builds/${space.name}`)), POLL_MS);
    return () => clearTimeout(timer);
  }, [build]);
  const action = space.download === 0 ? "Build" : space.built ? "Download" : "Download and build";
  return h(".offer", {}, h("h2", {}, title), h("p", {}, cost(space)), build.running ? h(Progress, build) : [
    build.error && h("p.fault", { role: "alert" }, sentence(build.error)),
    h("button.primary", { onClick: () => follow(send("POST", `builds/${space.name}`)) }, build.error ? "Try again" : action),
  ]);
}

function cost({ name, built, download }) {
  const size = download === null ? "of unknown size" : `of ${shown(Math.ceil(download / 1e6))} MB`;
  const model = download === 0 ? "There is nothing to download." : `Its model is a download ${size}.`;
  if (built) return `The ${name} space is built. ${model}`;
  const work = library.begun?.includes(name) ? "finished" : "built";
  return `The ${name} space must be ${work} for ${count(library.images ?? 0, "photo")}. ${model}`;
}

function Progress({ job, done, total, seconds_left }) {
  const facts = [total && `${shown(done)} of ${shown(total)}`, seconds_left && `about ${duration(seconds_left)} left`];
  return [
    h("p", {}, job),
    h("progress", { "aria-label": job, ...(total && { key: "known", max: total, value: done }) }),
    h("small", {}, facts.filter(Boolean).join(", ")),
  ];
}

function duration(seconds) {
  if (seconds < 90) return count(Math.ceil(seconds), "second");
  return count(Math.round(seconds / 60), "minute");
}
