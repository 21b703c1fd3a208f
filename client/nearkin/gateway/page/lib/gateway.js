// Requests to the gateway. Addresses are relative, so that a proxy may put the page under a path.

const GIVE_UP = 60_000; // ms; the gateway's own deadline comes first, unless the network is gone

/** The reply. A failure throws an Error with the gateway's `status`, `reason` and `metadata`. */
export async function post(route, request, headers, signal = new AbortController().signal) {
  const options = {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(request),
    signal: AbortSignal.any([signal, AbortSignal.timeout(GIVE_UP)]),
  };
  const reply = await fetch(`v1/${route}`, options).then((response) => response.json()).catch(() => {
    signal.throwIfAborted();
    return { error: { status: "UNAVAILABLE", message: "the gateway does not answer." } };
  });
  if (reply.error) throw Object.assign(new Error(), reply.error);
  return reply;
}

/** The same request as a shell command, which names the token's variable and never the token. */
export function curl(route, request, hasToken) {
  const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  return [
    `curl ${quote(new URL(`v1/${route}`, location.href).href)}`,
    hasToken && '-H "Authorization: Bearer $NEARKIN_TOKEN"',
    "-H 'Content-Type: application/json'",
    `-d ${quote(JSON.stringify(request))}`,
  ].filter(Boolean).join(" \\\n  ");
}
