import { byId, element, marked, say, wordsAt } from "./elements.js";
import { ask, keep, send, waiting } from "./outbox.js";

const KEYS = 9;
const LONG_TEXT = 600;
const WHY = {
  learn: "The model learns from these. Its likeliest classes come first, with the words that spoke for them.",
  check: "A random sample checks the model. Its answers are hidden, so that they cannot sway you. A skip counts as its error.",
  finish: "The model cannot be trusted with these.",
  change: "You are changing an earlier answer.",
};

let job = null; // The server's latest state.
let current = null; // The text in sight. Only the person replaces it, or a key could land on another.
let chosen = new Set();
let options = [];
let cursor = 0;
let trouble = "";
let refusal = "";
let shownResult = null;
const given = []; // This tab's answers, for undo.
const unconfirmed = new Set(); // The rows that `job` may not yet know to be answered.

// Talking to the server

let running = null;
let isAskedAgain = false;

function sync() {
  isAskedAgain = true;
  running ??= (async () => {
    while (isAskedAgain) {
      isAskedAgain = false;
      await exchange();
      showStatus();
    }
    running = null;
  })();
  return running;
}

async function exchange() {
  try {
    const sent = [...unconfirmed];
    refusal = (await send()).join(" ") || refusal;
    showStatus();
    const state = await ask("state");
    trouble = state.error ?? (state.failure && `The model has stopped: ${state.failure} Your labels are saved.`);
    if (state.error) return;
    const hasOtherClasses = JSON.stringify(state.classes) !== JSON.stringify(job?.classes);
    job = state;
    for (const row of sent) unconfirmed.delete(row);
    follow(hasOtherClasses);
    if (job.stage === "done" && shownResult !== job.version) {
      const { html } = await ask("result");
      if (html) [byId("outcome").innerHTML, shownResult] = [html, job.version]; // The server has escaped it.
    }
  } catch {
    trouble = "The server does not answer. This browser keeps your answers, and saves them as soon as it is back.";
  }
}

function follow(hasOtherClasses) {
  const latest = job.queue.find((text) => text.row === current?.row);
  const isDoneElsewhere = current && !latest && !current.isRecalled && !document.hasFocus();
  if (!current || isDoneElsewhere) return show(nextText());
  if (current.likeliest?.length && !current.words && latest?.words) {
    current.words = latest.words;
    showText();
    showClasses();
  } else if (hasOtherClasses) showClasses();
}

function nextText() {
  const answered = new Set([...unconfirmed, ...waiting().map((answer) => answer.row)]);
  const text = job.queue.find(({ row }) => !answered.has(row));
  return text && { ...text, stage: job.stage };
}

// What a person does

function answer(label) {
  if (!current) return;
  keep({ row: current.row, label });
  unconfirmed.add(current.row);
  given.push(current);
  refusal = "";
  show(nextText());
  sync();
}

function choose(name) {
  if (!job.takes_several) return answer(name);
  if (!chosen.delete(name)) chosen.add(name);
  clearFind();
  showClasses();
}

async function undo() {
  let last = given.pop();
  if (!last) {
    await sync();
    [last] = await ask("answers").catch(() => []);
  }
  if (!last) return;
  keep({ row: last.row, withdrawn: true });
  show({ ...last, labels: undefined, stage: last.stage === "change" ? undefined : last.stage, isRecalled: true });
  sync();
}

function openNewClass() {
  const form = byId("new-class").querySelector("form");
  form.reset();
  form.elements.title.value = byId("find").value;
  say("class-trouble", "");
  byId("new-class").showModal();
}

async function changeClasses(event) {
  event.preventDefault();
  const { title, description } = event.target.elements;
  const gone = { error: "The server does not answer, so the classes are as they were." };
  const path = event.submitter?.value || "class";
  const { name, error } = await ask(path, { name: title.value, description: description.value }).catch(() => gone);
  if (error) return say("class-trouble", error);
  await sync();
  byId("new-class").close();
  if (!current) return;
  chosen = new Set([...chosen].filter((one) => job.classes.some(([known]) => known === one)));
  clearFind();
  byId("find").value = name; // Enter then gives a new class to this text.
  if (name) byId("find").focus();
  showClasses();
}

async function listAnswers() {
  const wanted = byId("find-answer").value;
  await sync();
  const found = await ask(`answers?find=${encodeURIComponent(wanted)}`).catch(() => []);
  if (wanted !== byId("find-answer").value) return;
  const entries = found.map((one) => {
    const change = () => {
      byId("earlier").close();
      show({ ...one, stage: "change", isRecalled: true });
    };
    const labels = one.labels ? one.labels.join("; ") || "no label" : "skipped";
    const parts = [element("b", { dir: "auto" }, labels), element("span", { dir: "auto" }, one.text.slice(0, 200))];
    return element("li", {}, element("button", { onclick: change }, ...parts));
  });
  byId("answers").replaceChildren(...(entries.length ? entries : [element("li", {}, "There are none.")]));
}

function openAnswers() {
  byId("find-answer").value = "";
  byId("answers").replaceChildren();
  byId("earlier").showModal();
  listAnswers();
}

function cancel() {
  if (byId("find").value || document.activeElement === byId("find")) {
    clearFind();
    showClasses();
  } else if (current?.stage === "change") show(nextText());
}

function clearFind() {
  byId("find").value = "";
  byId("find").blur();
  cursor = 0;
}

function onKey(event) {
  if (!job || document.querySelector("dialog[open]") || event.isComposing) return;
  const { key } = event;
  const isTyping = event.target === byId("find");
  const isCommand = (event.ctrlKey && !event.altKey) || event.metaKey; // AltGr is Ctrl and Alt.
  if (isCommand && (key !== "z" || isTyping)) return;
  const isOnControl = event.target.closest("button, a");
  const action = isCommand ? undo : isTyping ? whileTyping(key) : shortcut(key, isOnControl);
  if (action) {
    event.preventDefault();
    if (!event.repeat || key.startsWith("Arrow")) action(); // A key that is held must not label text after text.
  } else if (current && !isTyping && [...key].length === 1 && key !== " " && !/\d/.test(key)) byId("find").focus();
}

function whileTyping(key) {
  const move = (step) => () => {
    cursor = Math.max(0, Math.min(cursor + step, options.length - 1));
    showClasses();
    byId("classes").children[cursor]?.scrollIntoView({ block: "nearest" });
  };
  const take = () => (options.length ? choose(options[cursor].name) : openNewClass());
  return { Enter: take, ArrowDown: move(1), ArrowUp: move(-1), Escape: cancel }[key];
}

function shortcut(key, isOnControl) {
  const option = current && options.find((one) => one.key === key);
  if (option) return () => choose(option.name);
  if (key === "Enter" && job.takes_several && !isOnControl) return () => answer([...chosen]);
  const find = () => byId("find").focus();
  return { "?": () => answer(null), Backspace: undo, "+": openNewClass, "#": openAnswers, "/": find, Escape: cancel }[key];
}

// What is shown

function show(text) {
  current = text ?? null;
  chosen = new Set(current?.labels ?? []);
  clearFind();
  showStatus();
  if (!current) return;
  say("why", WHY[current.stage] ?? "");
  showText();
  showClasses();
  byId("text").scrollTop = 0;
  byId("classes").scrollTop = 0;
}

function showText() {
  byId("text").replaceChildren(...marked(current.text, current.words?.[current.likeliest[0]] ?? []));
  byId("text").classList.toggle("long", current.text.length > LONG_TEXT);
  byId("text").dataset.row = current.row;
}

// Among few classes each keeps its key, wherever it stands. Among many, the keys go by place.
function findOptions() {
  const plain = (text) => text.toLowerCase().replaceAll("_", " ");
  const wanted = plain(byId("find").value).trim();
  const all = job.classes.map(([name, description], index) => ({ name, description, key: String(index + 1) }));
  const likeliest = current.likeliest ?? [];
  const place = ({ name }) => (likeliest.includes(name) ? likeliest.indexOf(name) : likeliest.length);
  const fit = ({ name, description }) => {
    const hasAll = (text) => wanted.split(" ").every((word) => plain(text).includes(word));
    return [plain(name) === wanted, plain(name).startsWith(wanted), hasAll(name), hasAll(`${name} ${description}`)].indexOf(true);
  };
  const found = all.filter((one) => fit(one) >= 0).sort((a, b) => fit(a) - fit(b) || place(a) - place(b));
  if (wanted) return found.map((one) => ({ ...one, key: "" }));
  return all.length <= KEYS ? found : found.map((one, at) => ({ ...one, key: at < KEYS ? String(at + 1) : "" }));
}

function showClasses() {
  if (!current) return;
  options = findOptions();
  const isTyping = document.activeElement === byId("find");
  const focused = document.activeElement.dataset?.name;
  const entries = options.map(({ name, description, key }, at) => {
    const words = wordsAt(current.text, current.words?.[name] ?? []);
    const button = element(
      "button",
      { className: isTyping && at === cursor ? "cursor" : "", onclick: (event) => onClick(event, () => choose(name)) },
      element("kbd", {}, key),
      element("b", { dir: "auto" }, name),
      description && element("span", { className: "note", dir: "auto" }, description),
      words.length > 0 && element("span", {}, ...words),
    );
    button.dataset.name = name;
    if (job.takes_several || chosen.has(name)) button.setAttribute("aria-pressed", chosen.has(name));
    return element("li", {}, button);
  });
  const none = element("li", { className: "note" }, "No class fits. Enter adds one.");
  byId("classes").replaceChildren(...(entries.length ? entries : [none]));
  if (job.takes_several) entries.find((entry) => entry.firstChild.dataset.name === focused)?.firstChild.focus();
  const names = [...chosen].join("; ") || "no label";
  say("confirm", job.takes_several ? `Save with ${names} (Enter)` : "");
}

// After a mouse's click, Enter must not press that button again. The second of a double click is for no new text.
function onClick(event, action) {
  if (event.detail) event.currentTarget.blur();
  if (event.detail < 2) action();
}

function showStatus() {
  const unsaved = waiting().length;
  say("trouble", [trouble, refusal && `An answer was not taken: ${refusal}`].filter(Boolean).join(" "));
  say("saved", unsaved ? `${unsaved} not saved yet.` : given.length && !refusal ? "All saved." : "");
  if (!job) return;
  const isDone = job.stage === "done" && !unsaved && !current;
  const count = (number) => number.toLocaleString("en");
  const left = job.left === null ? "It will soon tell how many are left." : `About ${count(job.left)} left.`;
  document.title = `Labelling ${job.name}`;
  say("name", job.name);
  say("left", `${count(job.read)} of ${count(job.total)} texts read. ${job.stage === "done" ? "" : left}`);
  say("guarantee", isDone ? "" : `When you are done: ${job.guarantee}`);
  say("wait", current || isDone || trouble ? "" : job.stage === "learn" ? job.doing : "One moment.");
  byId("bar").value = job.read / (job.read + (job.left ?? job.total - job.read));
  for (const stage of byId("stages").children) stage.ariaCurrent = stage.dataset.stage === job.stage ? "step" : null;
  byId("work").hidden = !current;
  byId("result").hidden = !isDone;
  byId("skip").hidden = byId("add").hidden = !current;
  byId("cancel").hidden = current?.stage !== "change";
}

const buttons = { skip: () => answer(null), confirm: () => answer([...chosen]), undo, add: openNewClass, list: openAnswers, cancel };
for (const [id, action] of Object.entries(buttons)) byId(id).onclick = (event) => onClick(event, action);
for (const button of document.querySelectorAll(".close")) button.onclick = () => button.closest("dialog").close();
byId("new-class").querySelector("form").onsubmit = changeClasses;
byId("find-answer").oninput = listAnswers;
byId("find").oninput = () => {
  cursor = 0;
  showClasses();
};
document.addEventListener("keydown", onKey);
setInterval(sync, 1000);
sync();
