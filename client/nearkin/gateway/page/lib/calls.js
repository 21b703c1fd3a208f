// The hooks through which components call a server.

import { useEffect, useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { isTrouble } from "./services.js";

export function useWatch(service) {
  useEffect(() => service.watch(), [service]);
}

/**
 * Keeps the answer to `request`, which may be null for none. It asks again when the request or
 * `round` changes, and when the server is back or has a new model; one call at a time.
 *
 * `reply` is the last one that came, and `asked` its request. It is `stale` unless it answers
 * `request` from a server that is ready. `error` is why the server refused the request.
 */
export function useCall(service, rpc, request, round = 0) {
  const key = request && JSON.stringify([service.epoch, round, rpc, request]);
  const [last, setLast] = useState({});
  const flight = useRef(null);

  useLayoutEffect(() => {
    if (!key || key === last.key || flight.current) return;
    const { signal } = (flight.current = new AbortController());
    const land = (outcome) => {
      flight.current = null;
      if (!signal.aborted) setLast({ ...last, key, ...outcome });
    };
    service.read(rpc, request, signal).then((reply) => land({ reply, asked: request, error: null }), (error) => land({ error }));
  });
  useEffect(() => () => flight.current?.abort(), []);

  return {
    reply: last.reply,
    asked: last.asked,
    error: key && last.error && !isTrouble(last.error) ? last.error : null,
    stale: !key || key !== last.key || Boolean(last.error) || service.state !== "ready",
  };
}

/** For what a button sets off: `run(work)` awaits it, and keeps its `error` until `clear()`. */
export function useAction() {
  const [state, setState] = useState({});
  async function run(work) {
    if (state.busy) return;
    setState({ busy: true });
    setState(await work().then(() => ({}), (error) => ({ error })));
  }
  return { ...state, run, clear: () => setState({}) };
}
