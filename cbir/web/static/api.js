// Talk to the server, and know whether it answers.

import { redraw } from "./ui.js";

const token = new URLSearchParams(location.search).get("token");
const PROGRESS_MS = 400; // sooner gives a smoother bar, but flashes it during quick requests

export const server = {
  /** Why it cannot be used just now. */
  fault: undefined,
  /** How often it has come back after a fault. Whatever failed is then tried again. */
  recoveries: 0,
  /** The long work that a request is waiting for. */
  job: undefined,
};

/** An array repeats its name. */
export function queryString(values) {
  const given = Object.entries(values).filter(([, value]) => value !== undefined && value !== "");
  return new URLSearchParams(given.flatMap(([name, value]) => [value].flat().map((each) => [name, each]))).toString();
}

export const address = (path, values = {}) => `/api/${path}?${queryString({ ...values, token })}`;
export const thumbnail = (id) => address(`images/${encodeURIComponent(id)}/thumbnail`);
export const get = (path, values) => watched(poll(path, values));

/** Like `get`, but its progress is not shown. */
export const poll = (path, values) => request(address(path, values)).then((response) => response.json());

export function send(method, path, body, values) {
  const options = body instanceof Blob
    ? { method, body }
    : { method, body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  return watched(request(address(path, values), options).then((response) => response.json()));
}

export const build = (space) => send("POST", "build", undefined, { space });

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

export async function download(name, values) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await watched(request(address(name, values)))).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export async function request(url, options) {
  const response = await fetch(url, options).catch((error) => {
    if (error.name === "AbortError") throw error;
    throw new Error(setFault("The gallery is not answering. Is cbir serve still running?"));
  });
  if (response.status === 403) throw new Error(setFault("This address is out of date. Open the one that cbir serve printed."));
  setFault(undefined);
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  const message = answer.detail ?? "Something went wrong; the terminal has details.";
  throw Object.assign(new Error(message), { status: response.status, answer });
}

function setFault(fault) {
  if (fault !== server.fault) redraw();
  if (server.fault && !fault) server.recoveries += 1;
  return (server.fault = fault);
}

let pending = 0;
let timer;

/** Follow the server's progress for as long as any request is waiting. */
async function watched(promise) {
  if (pending++ === 0) timer = setInterval(followProgress, PROGRESS_MS);
  try {
    return await promise;
  } finally {
    if (--pending === 0) {
      clearInterval(timer);
      server.job = undefined;
      redraw();
    }
  }
}

async function followProgress() {
  const [job = { name: "Working" }] = await poll("progress").catch(() => []);
  server.job = pending ? job : undefined;
  redraw();
}
