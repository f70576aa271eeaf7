// Calls to the console's server.

/** Is the name of the node that the page shows through a fleet, or else null. */
export const member = new URLSearchParams(location.search).get("node");

/** Returns the verb with which a fleet's console passes a call on to one of its nodes. */
export const through = (name, verb) => (name ? `nodes/${encodeURIComponent(name)}/${verb}` : verb);

/** Moves a token from the address into this tab's storage. */
export function takeToken() {
  const token = location.hash.match(/^#token=(\w+)/)?.[1];
  if (token) {
    sessionStorage.setItem("token", token);
    history.replaceState(null, "", "#/overview");
  }
}

async function post(verb, body, signal) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}`, "Content-Type": "application/json" };
  const response = await fetch(`api/${through(member, verb)}`, { method: "POST", headers, body: JSON.stringify(body), signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("the console cannot be reached; if it has stopped, start `skidway console` again and open its new address");
  });
  if (!response.ok) throw Object.assign(new Error((await response.json()).error), { status: response.status });
  return response;
}

export const call = async (verb, body = {}, signal) => (await post(verb, body, signal)).json();

const POLL_TIMEOUT_MS = 15000; // longer than the console itself waits for an answer

/** Is call for what is asked every second, which must not hang. */
export const ask = (verb, body) => call(verb, body, AbortSignal.timeout(POLL_TIMEOUT_MS)).catch((error) => {
  throw error.name === "TimeoutError" ? new Error("the console does not answer") : error;
});

export async function poll(refresh) {
  for (;;) {
    await sleep(1000);
    await refresh();
  }
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Gives each line of a tap to take until signal aborts, through restarts of the node. */
export async function tap(selection, signal, take) {
  for (; !signal.aborted; await sleep(1000)) {
    try {
      const reader = (await post("tap", selection, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
        const lines = (rest + chunk.value).split("\n");
        rest = lines.pop();
        for (const line of lines.map((text) => JSON.parse(text))) {
          take(line);
          if (line.error && !line.retry) return;
        }
      }
    } catch (error) {
      if (!signal.aborted) take({ error: error.message, retry: true });
    }
  }
}
