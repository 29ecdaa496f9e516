// Ticking classes. A choice is SET and the classes' numbers, in order.

const SET = "set:";
let ticked = new Set();
const classesIn = (choice) => String(choice).startsWith(SET) ? (choice.match(/\d+/g) ?? []).map(Number) : [];

function tick(code) {
  if (!ticked.delete(code)) ticked.add(code);
  if ($("search").value) highlighted = null;
  $("search").value = "";
  drawOptions();
}

const editor = {
  title: "Type a class's name",
  help: () => "Enter ticks a class, or saves",
  name: (choice) => classesIn(choice).map(nameOf).join(", ") || "(no class)",

  start(item) {
    ticked = new Set(item ? classesIn(state.marks[item.row] ?? item.decided ?? item.given) : []);
    if (item?.given === NO_LABEL && item.decided === null) ticked = new Set(classesIn(item.suggested));
    editor.first = [...ticked];  // the list keeps its order while it is open
    return "";
  },

  options(name) {
    const boxes = matching(editor.first, name).choices.map((code) => (
      {content: [ticked.has(code) ? "☑ " : "☐ ", className(code)], take: () => tick(code)}
    ));
    if (name) return {options: boxes, hint: boxes.length ? "" : "No class has that name."};
    const choice = SET + [...ticked].sort((a, b) => a - b);
    return {options: [{content: ["Save: ", className(choice)], look: "new", take: () => pick(choice)}, ...boxes]};
  },
};
