// What this tab knows, and the part of it that outlasts a reload.

// Any other choice is a class's number, or a text that the task's `editor` can name.
const DROP = "drop", SKIP = "skip", NO_LABEL = -1;
const STEPS_KEPT = 1000, CHARACTERS_KEPT = 2_000_000;
const token = new URLSearchParams(location.search).get("token");

let about = null;  // the audit's classes and the like
let newClasses = [];  // as choices
let queue = [];  // the rows on show, then those fetched ahead
let gridSize = 0;  // as many tiles as the window has room for
const skipped = new Set();

// A duplicated tab gets a copy of sessionStorage, and knows it by the first tab's being open.
const stored = JSON.parse(sessionStorage.getItem("review"));
const isOwn = stored?.token === token && (sessionStorage.getItem("open") === null || document.wasDiscarded);
const state = isOwn ? stored : {
  token,
  tab: crypto.randomUUID(),
  grid: false,
  cursor: 0,
  scope: [],  // the class or the pair under review; empty for all rows
  marks: {},  // by row: choices made in the grid and not saved yet
  held: [],  // the rows to show again after a reload
  done: [],
  undone: [],
};
sessionStorage.setItem("open", "");
addEventListener("pageshow", () => sessionStorage.setItem("open", ""));
addEventListener("pagehide", () => sessionStorage.removeItem("open"));

const shown = () => queue.slice(0, state.grid ? gridSize : 1);
const current = () => queue[state.grid ? state.cursor : 0];
const inHand = () => queue.filter((item) => item.wasShown);  // a new fit does not replace these
const brief = ({row, picked}) => ({row, picked});

function remember() {
  for (const item of shown()) item.wasShown = true;
  state.held = inHand().map(brief);
  let room = CHARACTERS_KEPT;  // a choice can be as long as a mask
  const latest = (steps) => steps.slice(Math.max(steps.findLastIndex((one) => (room -= JSON.stringify(one).length) < 0) + 1, steps.length - STEPS_KEPT));
  sessionStorage.setItem("review", JSON.stringify({...state, done: latest(state.done), undone: latest(state.undone)}));
}
