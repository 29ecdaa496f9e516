// Making elements and words. Users' text only ever reaches the page as text nodes.

const $ = (id) => document.getElementById(id);

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

const percent = (share, places = 0) => `${(100 * share).toFixed(places)}%`;
const chance = (share) => share > 0.99 ? ">99%" : share < 0.01 ? "<1%" : percent(share);
const count = (number) => Math.round(number).toLocaleString("en");
const fold = (text) => text.normalize("NFKC").toLowerCase().trim().replace(/\s+/g, " ");

function nameOf(choice) {
  if (typeof choice === "number") return about.classes[choice] ?? "no label";
  return choice === DROP ? "dropped" : choice === SKIP ? "skipped" : editor.name(choice);
}

// Names are never cut. A long one wraps, and card_not_working may do so after an underscore.
const wordsOf = (name) => name.split(/(?<=[\s_/.-])/);
const wrapping = (name) => wordsOf(name).flatMap((word) => [word, make("wbr")]);
const chip = (choice, look = "") => make("bdi", `label ${look}`, ...wrapping(nameOf(choice)));

// What became of a row's label.
function outcome({given, decided}) {
  if (decided === null) return [chip(given)];
  if (decided === given) return [make("span", "note", "kept"), chip(given)];
  return [chip(given, "given"), make("span", "", make("span", "note", "→"), chip(decided, decided === DROP ? "" : "suggested"))];
}
