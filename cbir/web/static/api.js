// Talk to the server, showing its progress and its errors.

import { sentence } from "./dom.js";

const token = new URLSearchParams(location.search).get("token");
const busy = document.querySelector("#busy");
const error = document.querySelector("#error");
error.querySelector("button").onclick = () => (error.hidden = true);

/** An array repeats its name. */
export function queryString(values) {
  const given = Object.entries(values).filter(([, value]) => value !== undefined && value !== "");
  return new URLSearchParams(given.flatMap(([name, value]) => [value].flat().map((each) => [name, each]))).toString();
}

export const address = (path, values = {}) => `/api/${path}?${queryString({ ...values, token })}`;
export const thumbnail = (id) => address(`images/${id}/thumbnail`);
export const get = (path, values) => watched(request(address(path, values)));

/** Like `get`, for a caller that shows the progress itself. */
export const poll = (path) => request(address(path));

export function send(method, path, body) {
  const options = body instanceof Blob
    ? { method, body }
    : { method, body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  return watched(request(address(path), options));
}

export const build = (space) => watched(request(address("build", { space }), { method: "POST" }));

/**
 * Like `get`, but if the server lacks something that must be built, call `prepare` and ask again.
 * A running index may outdate what was built, hence the several retries.
 */
export async function getPrepared(path, values, prepare, retries = 3) {
  try {
    return await get(path, values);
  } catch (error) {
    if (error.status !== 409 || !retries) throw error;
    await prepare();
    return getPrepared(path, values, prepare, retries - 1);
  }
}

export function showError(message) {
  error.firstChild.textContent = sentence(message);
  error.hidden = !message;
}

async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The gallery is not answering. Is cbir serve still running?");
  });
  const data = await response.json().catch(() => ({}));
  if (response.ok) return data;
  const message = data.detail ?? "Something went wrong; the terminal has details.";
  throw Object.assign(new Error(message), { status: response.status, answer: data });
}

const PROGRESS_MS = 400; // sooner gives a smoother bar, but flashes it during quick requests
let pending = 0;
let timer;

/** Show the server's progress for as long as any request is waiting. */
async function watched(promise) {
  if (pending === 0) timer = setInterval(showProgress, PROGRESS_MS);
  pending += 1;
  try {
    return await promise;
  } finally {
    pending -= 1;
    if (pending === 0) {
      clearInterval(timer);
      busy.hidden = true;
    }
  }
}

async function showProgress() {
  const [job] = await request(address("progress")).catch(() => []);
  const bar = busy.querySelector("progress");
  busy.firstChild.textContent = job?.name ?? "Working";
  if (job?.total) bar.value = job.done / job.total;
  else bar.removeAttribute("value");
  busy.hidden = pending === 0;
}
