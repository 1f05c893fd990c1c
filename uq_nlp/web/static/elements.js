// Users' text only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// A message is read aloud whenever it is set, so one that has not changed is left alone.
export function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
  byId(id).hidden = !text;
}

// The server counts code points, as spreading a string does.
export function marked(text, spans) {
  const characters = [...text];
  const parts = [];
  let done = 0;
  for (const [start, end] of [...spans].sort((a, b) => a[0] - b[0])) {
    parts.push(characters.slice(done, start).join(""), element("mark", {}, characters.slice(start, end).join("")));
    done = end;
  }
  return [...parts, characters.slice(done).join("")];
}

export function wordsAt(text, spans) {
  const characters = spans.length ? [...text] : [];
  return spans.map(([start, end]) => element("mark", { dir: "auto" }, characters.slice(start, end).join("")));
}
