"use strict";
// Draws with the report's cards.js: `article`, `make`, `copies`. Users' text only enters as text nodes.

const RATINGS = ["Bad", "Poor", "Fair", "Good", "Perfect"];
const AHEAD = 2;
const stage = $("#stage");
const fetched = new Map();
let queue, shown, position, picked, heard, onText;
let busy = false;

const label = () => queue.items[position]?.label ?? {};
const labelled = (item) => Object.keys(item.label).length > 0;
const rubricRows = () => all("details", stage);

async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The review has stopped. Run it again and open its new address; earlier labels are safe.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** One action at a time, so that a key never lands on a sample that has not been seen. */
async function act(action) {
  if (busy) return;
  stage.ariaBusy = busy = true;
  $("#trouble").hidden = true;
  try {
    await action();
  } catch (error) {
    $("#trouble").textContent = $("#refusal").textContent = error.message;
    $("#trouble").hidden = $("dialog").open;
  }
  stage.ariaBusy = busy = false;
}

async function save(changes) {
  const isSet = (value) => value !== null && value !== "" && JSON.stringify(value) !== "{}";
  const next = Object.fromEntries(Object.entries({ ...label(), ...changes }).filter(([, value]) => isSet(value)));
  const options = { method: "PUT", headers: { "Content-Type": "application/json" }, body: JSON.stringify(next) };
  const reply = await request(`labels/${position}`, options).catch((error) => {
    throw new Error(`Not saved. ${error.message}`);
  });
  [queue.saved, queue.items[position].label] = [reply.saved, next];
  drawLabel();
}

async function answer(changes, event) {
  await save(changes);
  if (!event.shiftKey) await go(position + 1);
}

function load(number) {
  if (!fetched.has(number)) {
    const warm = (item) => {
      const addresses = item.cards.flatMap((card) => Object.values(card.copies)).filter((a) => a.startsWith("media/"));
      const pictures = addresses.map((src) => make("img", { src }).decode());
      return Promise.allSettled(pictures).then(() => item);
    };
    const loading = request(`items/${number}`).then(warm);
    fetched.set(number, loading);
    loading.catch(() => fetched.delete(number));
  }
  return fetched.get(number);
}

async function go(number) {
  position = Math.max(0, Math.min(number, queue.items.length));
  [shown, picked, heard] = [null, 0, 0];
  try {
    if (position < queue.items.length) shown = await load(position);
  } finally {
    drawItem(); // Even one that failed to load, so that it can be skipped.
  }
  for (const key of fetched.keys()) if (Math.abs(key - position) > AHEAD) fetched.delete(key);
  for (let next = position + 1; next <= position + AHEAD && next < queue.items.length; next++) load(next);
}

function drawItem() {
  const cards = shown?.cards ?? [];
  const pair = cards.length === 2;
  for (const key in copies) delete copies[key];
  Object.assign(copies, ...cards.map((card) => card.copies));
  const articles = cards.map((card, side) => {
    card.rubrics.sort((a, b) => (a.probability ?? 0.5) - (b.probability ?? 0.5)); // As `article` lists them.
    const media = card.media.filter(({ role }) => !side || role === "Candidate");
    const node = article({ ...card, media });
    all("h3, .together", node).forEach((part) => part.remove());
    all("figure", node).forEach((figure, place) => {
      if (pair && media[place].role === "Candidate") figure.querySelector("b").textContent = `Candidate ${"AB"[side]}`;
      standBy(figure.querySelector("video"), copies[media[place].spare]);
    });
    return node;
  });
  stage.className = pair ? (cards[0].media.length > 1 ? "pair sourced" : "pair") : "";
  const item = queue.items[position];
  const finished = make("div.panel", { id: "finished" }, make("h3", {}, "That is all for this sitting."));
  finished.append("Every label is saved. Stop the review with Ctrl-C, then run sightcheck align on the file.");
  stage.replaceChildren(item ? make("h3", { dir: "auto" }, item.instruction) : finished, ...articles);
  const given = Object.entries(shown?.given ?? {}).map((entry) => entry.join(" "));
  $("#why").replaceChildren(shown?.why ?? "", make("small", {}, given.length && `The dataset says: ${given.join(", ")}`));
  scrollTo(0, 0);
  drawLabel();
  play();
}

/** A clip plays from its own file, or from a small copy where the browser does not know the format. */
function standBy(video, spare) {
  if (!video) return;
  const giveUp = video.onerror;
  video.onerror = () => {
    if (!spare || video.src === spare) return giveUp();
    video.src = spare;
    if (video.isConnected) play();
  };
  video.onloadedmetadata = () => video.videoWidth || video.onerror();
}

/** Every clip from the start, with the sound of one: a candidate's first. */
function play() {
  const videos = [...all('[data-role="Candidate"] video', stage), ...all(':not([data-role="Candidate"]) > video', stage)];
  videos.forEach((video, number) => {
    video.muted = number !== heard % videos.length;
    video.closest("figure").classList.toggle("heard", !video.muted);
    video.nextSibling.hidden = true;
    video.currentTime = 0;
    video.play().catch(() => {}); // Browsers refuse until a key has been pressed.
  });
}

function playOrPause() {
  const videos = all("video", stage);
  if (videos.every((video) => video.paused)) play();
  else videos.forEach((video) => video.pause());
}

const pickedRubric = () => shown.cards.flatMap((card) => card.rubrics)[picked];

function pick(step) {
  picked = Math.max(0, Math.min(picked + step, rubricRows().length - 1));
  drawLabel();
  rubricRows()[picked].scrollIntoView({ block: "nearest" });
}

/** The opposite of the judge's answer, then the same as it, then no label. */
function correct() {
  const rubric = pickedRubric();
  const { question } = rubric;
  const rubrics = new Map(Object.entries(label().rubrics ?? {}));
  if (!rubrics.has(question)) rubrics.set(question, fails(rubric));
  else if (rubrics.get(question) === fails(rubric)) rubrics.set(question, !fails(rubric));
  else rubrics.delete(question);
  return save({ rubrics: Object.fromEntries(rubrics) });
}

/** A response's dimension: met, then not met, then no label. */
function rate(name) {
  const ratings = new Map(Object.entries(label().ratings ?? {}));
  if (ratings.get(name) === 0) ratings.delete(name);
  else ratings.set(name, ratings.get(name) === 1 ? 0 : 1);
  return save({ ratings: Object.fromEntries(ratings) });
}

function clarify() {
  const { criterion } = pickedRubric();
  const texts = new Map(Object.entries(label().clarifications ?? {}));
  ask(`What should “${criterion}” mean?`, texts.get(criterion), (text) =>
    save({ clarifications: Object.fromEntries([...texts.set(criterion, text)].filter((entry) => entry[1])) }),
  );
}

function find(text) {
  const order = [...queue.items.keys()].map((step) => (position + 1 + step) % queue.items.length);
  const found =
    order.find((n) => queue.items[n].id === text) ??
    order.find((n) => queue.items[n].instruction.toLowerCase().includes(text.toLowerCase()));
  if (found === undefined) throw new Error("No sample in this sitting matches.");
  return go(found);
}

function ask(prompt, text, then) {
  [$("#prompt").textContent, $("#text").value, $("#refusal").textContent, onText] = [prompt, text ?? "", "", then];
  $("dialog").showModal();
}

const accept = () => act(() => onText($("#text").value.trim()).then(() => $("dialog").close()));

/** What can be done now. Each entry makes a button and answers to its key. */
function commands() {
  const choice = (key, text, changes, apart) => {
    const pressed = Object.entries(changes).every(([name, value]) => label()[name] === value);
    return { key, text, pressed, apart, run: (event) => answer(changes, event) };
  };
  const [a, b] = shown?.cards ?? [];
  let answers = [];
  if (b) {
    answers = [
      choice("A", "A is better", { preference: "a" }),
      choice("T", "Tie", { preference: "tie" }),
      choice("B", "B is better", { preference: "b" }),
    ];
  } else if (a) {
    answers = [
      ...RATINGS.map((text, n) => choice(`${n + 1}`, text, { rating: n / (RATINGS.length - 1) })),
      choice("Y", "Usable", { usable: true }, true),
      choice("N", "Not usable", { usable: false }),
    ];
  }
  const judged = b ? a.score !== b.score && (a.score > b.score ? "A" : "B") : { keep: "Y", reject: "N" }[a?.outcome];
  if (judged) answers.push({ key: "C", text: "Confirm the judge", apart: true, run: answers.find((c) => c.key === judged).run });

  const dimensions = (a?.response === undefined ? [] : a.categories).map(([name], n) => {
    const given = new Map(Object.entries(label().ratings ?? {})).get(name);
    const said = given === undefined ? "?" : ({ 0: ": no", 1: ": yes" }[given] ?? `: ${given}`);
    return { key: "67890"[n] ?? "", text: name + said, pressed: given !== undefined, run: () => rate(name) };
  });

  const [clips, rubrics, some] = [all("video", stage).length, rubricRows().length, a && labelled(queue.items[position])];
  const tools = [
    { key: "←", name: "ArrowLeft", text: "Back", run: () => go(position - 1) },
    { key: "→", name: "ArrowRight", text: some ? "Next" : "Skip", run: () => go(position + 1) },
    some && { key: "Enter", text: "Keep", run: (event) => answer({}, event) },
    rubrics && { key: "↑", name: "ArrowUp", run: () => pick(-1) },
    rubrics && { key: "↓", name: "ArrowDown", text: "Rubric", run: () => pick(1) },
    rubrics && !b && { key: "X", text: "Correct it", run: correct },
    rubrics && { key: "L", text: "Clarify it", run: clarify },
    a && { key: "W", text: "Note", run: () => ask("Note", label().note, (note) => save({ note })) },
    clips && { key: "Space", name: " ", text: "Play", run: playOrPause },
    clips > 1 && { key: "S", text: "Other sound", run: () => (heard++, play()) },
    some && { key: "Del", name: "Delete", text: "Clear", run: () => save(Object.fromEntries(Object.keys(label()).map((name) => [name, null]))) },
    { key: "F", text: "Find", run: () => ask("Find an id, or words of an instruction", "", find) },
    { key: "End", text: "First unlabelled", run: firstUnlabelled },
  ];
  return { dimensions, answers, tools: tools.filter(Boolean) };
}

function firstUnlabelled() {
  const found = queue.items.findIndex((item) => !labelled(item));
  return go(found < 0 ? queue.items.length : found);
}

function drawLabel() {
  for (const [id, list] of Object.entries(commands())) {
    const buttons = list.map(({ key, text, pressed, apart, run }) => {
      const onclick = (event) => act(() => run(event));
      return make(apart ? "button.apart" : "button", { onclick, ariaPressed: pressed }, make("kbd", {}, key), text);
    });
    $(`#${id}`).replaceChildren(...buttons);
  }
  const { rubrics = {}, clarifications = {}, note, preference } = label();
  const asked = shown?.cards.flatMap((card) => card.rubrics) ?? [];
  rubricRows().forEach((row, number) => {
    const right = new Map(Object.entries(rubrics)).get(asked[number].question);
    row.classList.toggle("picked", number === picked);
    row.onclick = () => pick(number - picked);
    row.querySelector(".badge")?.remove();
    const badge = make(`span.badge.${right ? "keep" : "reject"}`, {}, right ? "You: yes" : "You: no");
    if (right !== undefined) row.querySelector("summary small").after(badge);
  });
  all("article", stage).forEach((node, side) => node.classList.toggle("preferred", preference === "ab"[side]));
  const texts = [...(note ? [["Note", note]] : []), ...Object.entries(clarifications)];
  $("#written").replaceChildren(...texts.map(([name, text]) => make("p", { dir: "auto" }, make("b", {}, `${name}: `), text)));
  const place = `${Math.min(position + 1, queue.items.length)} of ${queue.items.length} · `;
  $("#progress").replaceChildren(place, make("b", {}, `${queue.saved} saved`), ` in ${queue.file}`);
}

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !queue) return;
  if ($("dialog").open) {
    if (event.key === "Enter" && !event.shiftKey && event.target.id === "text") event.preventDefault(), accept();
    return;
  }
  if (event.key === "Enter" && event.target.matches("button, summary")) return;
  // Digits go by their place on the keyboard, since Shift changes what they type.
  const typed = event.code.match(/^Digit(\d)$/)?.[1] ?? (event.key === "Backspace" ? "Delete" : event.key);
  const command = Object.values(commands()).flat().find(({ key, name }) => (name ?? key).toLowerCase() === typed.toLowerCase());
  if (!command) return;
  event.preventDefault();
  if (!event.repeat || typed.startsWith("Arrow")) act(() => command.run(event));
};
$("#accept").onclick = accept;
$("#cancel").onclick = () => $("dialog").close();

act(async () => {
  queue = await request("queue");
  await go(queue.start);
});
