"use strict";
// The report's list: search, filters and order. It draws with cards.js.

const PAGE = 30;
const cards = all('script[type="application/json"]').map((script) => JSON.parse(script.textContent));
Object.assign(copies, ...cards.map((card) => card.copies));
const filters = new Map();
let matches = [];
const byText = new Intl.Collator(undefined, { numeric: true }).compare;

const TESTS = {
  outcome: (card, value) => card.outcome === value,
  bin: (card, value) => card.bin === Number(value),
  cause: (card, value) => card.cause === value,
  criterion: (card, value) => card.rubrics.some((rubric) => rubric.criterion === value && fails(rubric)),
};
const ORDERS = {
  low: (a, b) => (a.score ?? 2) - (b.score ?? 2),
  high: (a, b) => (b.score ?? -1) - (a.score ?? -1),
  id: () => 0,
  instruction: (a, b) => byText(a.instruction, b.instruction),
};

for (const card of cards) {
  const rubrics = card.rubrics.flatMap((r) => [r.question, r.criterion, r.note, ...r.evidence.map((e) => e.note)]);
  const files = card.media.map((media) => media.name);
  card.text = [card.id, card.instruction, card.response, card.action, card.reason, ...files, ...rubrics].join("\n").toLowerCase();
}

function showMore() {
  const list = $("#list");
  list.append(...matches.slice(list.children.length, list.children.length + PAGE).map(article));
  $("#more").hidden = list.children.length === matches.length;
}

function toggle(button) {
  const { filter } = button.dataset;
  if (filters.get(filter) === button) filters.delete(filter);
  else filters.set(filter, button);
  update();
}

function update() {
  const words = $("#search").value.toLowerCase().split(/\s+/);
  const chosen = [...filters.values()];
  matches = cards
    .filter((card) => chosen.every(({ dataset }) => TESTS[dataset.filter](card, dataset.value)))
    .filter((card) => words.every((word) => card.text.includes(word)))
    .sort((a, b) => ORDERS[$("#sort").value](a, b) || byText(a.id, b.id));
  for (const button of all("[data-filter]")) button.ariaPressed = chosen.includes(button);
  $("#filters").replaceChildren(
    ...chosen.map((b) => make("button", { onclick: () => toggle(b), title: "Remove" }, `${b.dataset.label} ×`)),
  );
  $("#count").textContent = `${matches.length.toLocaleString("en")} of ${cards.length.toLocaleString("en")}`;
  $("#list").replaceChildren();
  showMore();
}

for (const button of all("[data-filter]")) button.onclick = () => toggle(button);
$("#search").oninput = $("#sort").onchange = update;
$("#more").onclick = showMore;
update();
