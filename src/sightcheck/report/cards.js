"use strict";
// Draws one sample, for the report and the review page. Users' text only ever enters as text nodes.

const $ = (selector) => document.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
/** Addresses of pictures and clips, by the keys that cards use. The page fills it. */
const copies = {};

const fails = (found) => found.probability !== null && found.probability < 0.5;
const tone = (found) => (found.probability === null ? "review" : fails(found) ? "reject" : "keep");
const fixed = (number) => (number === null ? "?" : number.toFixed(2));

function make(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = Object.assign(document.createElement(name), properties);
  node.classList.add(...classes);
  node.append(...children.filter(Boolean));
  return node;
}

function player(media) {
  const picture = make("img", { src: copies[media.picture], alt: media.role });
  if (!media.clip && !media.link) return picture;
  const src = copies[media.clip] ?? media.link;
  const video = make("video", { src, poster: picture.src, loop: true, preload: "metadata", tabIndex: 0 });
  // Controls would cover a third of a small clip, so they come only when wanted.
  video.onpointerenter = video.onfocus = video.onclick = () => (video.controls = true);
  video.onmouseleave = () => (video.controls = document.fullscreenElement === video);
  video.onerror = () => {
    video.closest("figure")?.append(make("p.problem", {}, "First frame only: the browser cannot play this clip."));
    video.replaceWith(picture);
  };
  return video;
}

function figure(media) {
  const caption = make("figcaption", { title: media.name }, make("b", {}, media.role), ` ${media.name}`);
  if (!media.picture) return make("figure", {}, media.problem && make("p.problem.absent", {}, media.problem), caption);
  const frame = make("div.frame", {}, player(media), make("i.box", { hidden: true }));
  frame.style.setProperty("--ratio", media.ratio);
  frame.dataset.role = media.role;
  const still = media.is_clip && !media.clip && !media.link;
  return make("figure", {}, frame, caption, still && make("p.problem", {}, "First frame only."));
}

function locate(article, { box, time }) {
  for (const frame of all('[data-role="Source"], [data-role="Candidate"]', article)) {
    const [shown, outline] = frame.children;
    if (time !== undefined && shown.pause) {
      shown.pause();
      shown.currentTime = time + 0.002; // A time on a frame's very edge may round to the frame before.
    }
    const inset = box && [box[1], 1 - box[2], 1 - box[3], box[0]].map((side) => `${100 * side}%`).join(" ");
    outline.hidden = !box || (!outline.hidden && outline.dataset.inset === inset); // A second click clears it.
    outline.style.inset = outline.dataset.inset = inset;
  }
}

function evidence(found) {
  const numbers = Object.entries(found.measurements ?? {}).map(([name, n]) => `${name} ${+n.toPrecision(4)}`);
  const crops = found.crops.map(({ role, picture }) =>
    make("span", {}, make("img", { src: copies[picture], alt: "" }), role),
  );
  const onclick = (event) => locate(event.target.closest("article"), found);
  const when = found.time === undefined ? "" : ` at ${fixed(found.time)} s`;
  const placed = found.box || when;
  return make(
    "li",
    {},
    make("b", {}, found.source),
    ` ${fixed(found.probability)}${when}`,
    found.note && ` · ${found.note}`,
    numbers.length && make("small", {}, numbers.join(" · ")),
    placed && make("button.crops", { onclick, title: "Show where" }, ...(crops.length ? crops : ["Show where"])),
  );
}

function rubric(answer) {
  const explained = answer.note || answer.evidence.some((found) => found.note || found.crops.length);
  const fill = make("i");
  fill.style.width = `${100 * (answer.probability ?? 0)}%`;
  return make(
    `details.${tone(answer)}`,
    { open: explained && tone(answer) !== "keep" },
    make(
      "summary",
      {},
      make("b", {}, fixed(answer.probability)),
      make("span.bar", {}, fill),
      make("span", {}, answer.question, " ", make("small", {}, answer.criterion)),
    ),
    make("ul", {}, answer.note && make("li", {}, answer.note), ...answer.evidence.map(evidence)),
  );
}

function libraryUse({ name, kind, findings }) {
  const found = Object.entries(findings).map(([key, text]) => make("small", {}, ` · ${key}: ${text}`));
  return make("p.library", {}, `${kind} `, make("b", {}, name), ...found);
}

function response(card) {
  return make(
    "blockquote.response",
    {},
    make("small", {}, "Response"),
    card.response.trim() ? make("p", { dir: "auto" }, card.response) : make("p.problem", {}, "It is empty."),
    card.action && make("small", {}, "Action taken"),
    card.action && make("p", { dir: "auto" }, card.action),
  );
}

function playTogether(event) {
  const videos = all("video", event.target.closest("article"));
  if (videos.some((video) => !video.paused)) return videos.forEach((video) => video.pause());
  for (const video of videos) {
    video.nextSibling.hidden = true;
    video.currentTime = 0;
    video.muted = video.parentNode.dataset.role !== "Candidate";
    video.play().catch(() => {}); // Pausing at once rejects it; a clip that cannot play says so itself.
  }
}

function article(card) {
  const rubrics = [...card.rubrics].sort((a, b) => (a.probability ?? 0.5) - (b.probability ?? 0.5));
  const playable = card.media.some((media) => media.clip || media.link);
  return make(
    "article.panel",
    {},
    make(
      "header",
      {},
      make(`span.badge.${card.outcome}`, {}, card.outcome, card.score !== null && make("b", {}, fixed(card.score))),
      make("h3", { dir: "auto" }, card.instruction),
      make("code", {}, card.id),
    ),
    card.reason && make("p.reason", {}, card.reason),
    make(
      "div.media",
      {},
      ...card.media.map(figure),
      card.response !== undefined && response(card),
      playable && make("button.together", { onclick: playTogether }, "▶ Play / pause"),
    ),
    make(
      "div.rubrics",
      {},
      make("p.categories", {}, ...card.categories.map(([name, n]) => make("span", {}, `${name} `, make("b", {}, fixed(n))))),
      ...rubrics.map(rubric),
      ...card.library.map(libraryUse),
    ),
  );
}
