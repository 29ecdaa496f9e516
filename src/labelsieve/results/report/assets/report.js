"use strict";
const byId = (id) => document.getElementById(id);
const fold = (text) => text.normalize("NFKC").toLowerCase();
const count = (number) => number.toLocaleString("en");
const cards = [...byId("cards").children];
const texts = new Map(cards.map((card) => [card, fold(card.textContent)]));
const controls = [...document.querySelectorAll(".controls input, .controls select")];
const setting = (control) => (control.type === "checkbox" ? "checked" : "value");
const collator = new Intl.Collator(undefined, { numeric: true });
let limit = 12;

function passesFilters(card) {
  const { given, suggested, flagged, decided } = card.dataset;
  return (
    ["", given].includes(byId("given").value) &&
    ["", suggested].includes(byId("suggested").value) &&
    (flagged === "1" || !byId("flagged").checked || byId("flagged").disabled) &&
    (decided === "0" || !byId("undecided").checked)
  );
}

function update() {
  const words = fold(byId("search").value).match(/\S+/g) ?? [];
  byId("flagged").disabled = words.length > 0; // whoever looks for a row wants it, flagged or not
  const found = cards.filter((card) => words.every((word) => texts.get(card).includes(word)));
  const matching = found.filter(passesFilters);
  const key = byId("sort").value;
  if (key !== "rank") matching.sort((a, b) => collator.compare(a.dataset[key], b.dataset[key]));
  const shown = matching.slice(0, limit);
  const hidden = words.length ? found.length - matching.length : 0;
  byId("cards").replaceChildren(...shown);
  byId("shown").textContent =
    (matching.length ? `${count(shown.length)} of ${count(matching.length)} shown` : "No match in this report") +
    (hidden ? `; the filters hide ${count(hidden)}` : "");
  byId("more").hidden = shown.length === matching.length;
}

// Browsers refill a form at a time of their own after Back, so the page keeps its settings itself.
function change() {
  const settings = Object.fromEntries(controls.map((control) => [control.id, control[setting(control)]]));
  update();
  history.replaceState({ limit, settings }, "");
}

if (history.state) {
  limit = history.state.limit;
  for (const control of controls) {
    const kept = history.state.settings[control.id];
    if (kept !== undefined) control[setting(control)] = kept;
    if (control.selectedIndex < 0) control.selectedIndex = 0; // the report has been written anew
  }
}
document.querySelector(".controls").addEventListener("input", change);
byId("more").addEventListener("click", () => {
  limit = cards.length;
  change();
});
update();
