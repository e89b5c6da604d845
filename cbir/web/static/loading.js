// Fetch what a component shows, and say why if that fails.

import { server } from "./api.js";
import { h, useEffect, useLayoutEffect, useState } from "./ui.js";
import { sentence } from "./words.js";

/**
 * Call `load` whenever `inputs` change. The last `data` stays until the next has come, so nothing
 * flashes or loses the focus; meanwhile it is `stale`. An answer that was overtaken is dropped.
 */
export function useLoad(load, inputs) {
  const [result, setResult] = useState({});
  const [attempt, setAttempt] = useState(0);
  const key = JSON.stringify(inputs);
  const reload = () => setAttempt((last) => last + 1);
  useLayoutEffect(() => {
    let isWanted = true;
    const settle = (outcome) => isWanted && setResult({ ...outcome, key, attempt });
    load().then((data) => settle({ data }), (error) => settle({ error }));
    return () => (isWanted = false);
  }, [key, attempt]);
  useEffect(() => {
    if (result.error) reload();
  }, [server.recoveries]);
  const stale = result.key !== key;
  return { ...result, stale, loading: stale || result.attempt !== attempt, reload };
}

export const Failure = ({ title, error, reload }) =>
  h(".empty", { role: "alert" }, h("h2", {}, title), h("p", {}, sentence(error.message)), h("button", { onClick: reload }, "Try again"));
