// Keys and buttons.

function chooseOwn(label) {
  if (editor.isEdited?.()) say("There are edits: Enter saves them, Esc resets them.");
  else if (current() && current()[label] !== NO_LABEL) choose(current()[label]);
}

const COMMANDS = {
  k: () => chooseOwn("given"),
  a: () => chooseOwn("suggested"),
  c: openPicker,
  d: () => choose(DROP),
  s: () => choose(SKIP),
  u: () => step(undo, "Not undone."),
  r: () => step(redo, "Not redone."),
  g: () => $("modes").hidden || step(() => setGrid(!state.grid)),
  f: () => openFinder("all"),
  h: () => openFinder("decided"),
};
const GRID_COMMANDS = {
  enter: saveGrid,
  arrowleft: () => move(-1),
  arrowright: () => move(1),
  arrowup: () => move(-columns),
  arrowdown: () => move(columns),
};

document.onkeydown = (event) => {
  const key = event.key.toLowerCase(), command = COMMANDS[key] ?? (state.grid && GRID_COMMANDS[key]);
  if (event.ctrlKey || event.metaKey || event.altKey || !about) return;
  if ($("picker").open) return pickerKey(event);
  if (!$("finder").open && (editor.key?.(event) || playerKey(event))) return event.preventDefault();
  if (key === "enter" && event.repeat) return event.preventDefault();  // it would press a button again and again
  const isForControl = $("finder").open || event.target.closest(key === "enter" ? "button, select" : "select");
  if (!command || isForControl) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) command();
};

// A held C must not type itself into the box that it has opened.
$("search").onkeydown = $("finder").onkeydown = (event) => {
  if (event.repeat && event.key.length === 1 && event.target.value === "") event.preventDefault();
};

document.addEventListener("click", (event) => {
  const dismisses = $("picker").open && !$("picker").contains(event.target);
  if (dismisses) closePicker();
  if (dismisses || event.detail > 1) event.stopPropagation();  // a double click counts once
  // After a click with the mouse, Enter still means the grid and not that button.
  if (event.detail) event.target.closest("button")?.blur();
}, {capture: true});

for (const button of document.querySelectorAll("[data-key]")) {
  button.onclick = () => {
    (COMMANDS[button.dataset.key] ?? GRID_COMMANDS[button.dataset.key])();
    lookAgain();  // a button that is now disabled would pass a second Enter on to the grid
  };
}
$("single-mode").onclick = () => step(() => setGrid(false));
$("grid-mode").onclick = () => step(() => setGrid(true));
$("scope").onchange = () => {
  setScope(JSON.parse($("scope").value));
  $("scope").blur();
};
