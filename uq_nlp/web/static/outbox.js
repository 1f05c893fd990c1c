// Answers wait in the browser's storage until the server has them on its disk. Each has a name of its own, which the
// server takes only once, so any tab may send any of them again.

const PREFIX = `${location.pathname}answer:`;
let lastTime = 0;

export async function ask(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, { signal: AbortSignal.timeout(15000), ...(body && post) });
  if (!response.ok && response.status !== 422) throw new Error(`It answered ${response.status}.`);
  return response.json();
}

export function waiting() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  return keys.map((key) => JSON.parse(localStorage.getItem(key))).filter(Boolean).sort((a, b) => a.time - b.time);
}

export function keep(answer) {
  const request = crypto.getRandomValues(new Uint32Array(4)).join("-");
  lastTime = Math.max(Date.now(), lastTime + 1);
  localStorage.setItem(PREFIX + request, JSON.stringify({ ...answer, request, time: lastTime }));
}

// Sends them in order, and gives the reasons for any that the job has refused.
export async function send() {
  const refusals = [];
  for (let [answer] = waiting(); answer; [answer] = waiting()) {
    const { error } = await ask("answer", answer);
    if (error) refusals.push(error);
    localStorage.removeItem(PREFIX + answer.request);
  }
  return refusals;
}
