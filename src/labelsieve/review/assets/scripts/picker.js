// Giving a row another label: a box to type in, over the options that the task's `editor` offers.

const MAX_OPTIONS = 200;
let options = [], highlighted = 0;
const className = (choice) => make("bdi", "", ...wrapping(nameOf(choice)));

// The classes whose name holds what was typed: the best matches first, then the likeliest.
function matching(first, name) {
  const typed = fold(name), ranks = new Map();
  for (const choice of [...current()?.likeliest ?? [], ...first, ...about.classes.keys()]) {
    const other = fold(nameOf(choice));
    if (other.includes(typed)) ranks.set(choice, nameOf(choice) === name ? 0 : other === typed ? 1 : other.startsWith(typed) ? 2 : 3);
  }
  const choices = [...ranks.keys()].sort((a, b) => ranks.get(a) - ranks.get(b)).slice(0, MAX_OPTIONS);
  return {choices, isKnown: ranks.get(choices[0]) <= 1};
}

// With a hint, nothing is highlighted until the person moves down to it.
function drawOptions() {
  const offered = editor.options($("search").value.trim());
  options = offered.options;
  if (offered.hint && highlighted === null) highlighted = -1;
  highlighted = Math.min(highlighted ?? 0, options.length - 1);
  const elements = options.map(({content, look, take}, place) => Object.assign(
    make("div", look, ...content), {role: "option", ariaSelected: place === highlighted, onclick: take},
  ));
  $("options").replaceChildren(...highlighted < 0 ? [make("p", "note", offered.hint ?? "")] : [], ...elements);
  elements[highlighted]?.scrollIntoView({block: "nearest"});
}

// At once, even during a save: what is typed next must land in the box.
function openPicker() {
  if (!about || (!current() && !busy)) return;
  if (editor.edit) return current() && editor.edit(current());
  $("search").value = editor.start(current());
  $("picker-help").textContent = `${editor.help()} · Esc closes`;
  highlighted = null;
  $("picker").show();
  $("search").select();
  drawOptions();
}

function closePicker() {
  $("search").blur();
  $("picker").close();
  draw();
}

function pick(choice) {
  if (!mayDecide()) return;
  closePicker();
  choose(choice);
  lookAgain();  // in the grid, a second Enter would save it
}

function pickerKey(event) {
  $("search").focus();
  const by = {ArrowDown: 1, ArrowUp: -1}[event.key];
  if (event.isComposing || (!by && event.key !== "Enter" && event.key !== "Escape")) return;
  event.preventDefault();
  if (by) {
    highlighted = Math.max(highlighted + by, 0);
    drawOptions();
  } else if (event.key === "Escape") closePicker();
  else if (highlighted >= 0 && !event.repeat) options[highlighted].take();
}

$("search").oninput = () => {
  highlighted = null;
  drawOptions();
};
$("search").placeholder = $("search").ariaLabel = editor.title;
