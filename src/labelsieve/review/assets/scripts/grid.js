// The grid of images. It has only as many tiles as fit the window, since Enter decides them all.

const MAX_COLUMNS = 6, TILE_HEIGHT = 220, TILE_WIDTHS = [108, 240], LETTER_WIDTH = 8, TILE_EDGES = 30;
let columns = MAX_COLUMNS;

function proposed(item) {
  const own = item.flagged || item.given === NO_LABEL ? item.suggested : item.given;
  return state.marks[item.row] ?? item.decided ?? (own === NO_LABEL ? SKIP : own);
}

function move(by) {
  if (shown()[state.cursor + by]) state.cursor += by;
  draw();
}

function tile(item, place) {
  const choice = proposed(item), out = choice === DROP || choice === SKIP;
  const remark = item.decided !== null ? `decided: ${nameOf(item.decided)}`
    : choice !== item.given ? `was ${nameOf(item.given)}`
    : item.suggested !== item.given ? `or ${nameOf(item.suggested)}?` : "as given";
  const element = make("div", out ? "tile out" : "tile",
    picturesOf(item), chip(choice, out || choice === item.given ? "" : "suggested"), make("span", "note", ...wrapping(remark)));
  element.dataset.row = item.row;
  element.title = `Row ${item.row}: ${chance(item.chance)} likely to be wrong`;
  element.onclick = () => {
    if (busy) return;
    const other = choice === item.given || item.given === NO_LABEL ? item.suggested : item.given;
    state.cursor = place;
    if (other !== choice && other !== NO_LABEL) mark(item, other);
    draw();
  };
  return element;
}

function drawGrid() {
  const tiles = $("tiles");
  if (!$("picker").open) {  // in a narrow window it borrows the grid's room
    const width = Math.min(Math.max(LETTER_WIDTH * about.longestWord + TILE_EDGES, TILE_WIDTHS[0]), TILE_WIDTHS[1]);
    columns = Math.min(Math.max(Math.floor(tiles.clientWidth / width), 1), MAX_COLUMNS);
    tiles.style.setProperty("--columns", columns);
    gridSize = MAX_TILES - MAX_TILES % columns;
  }
  tiles.replaceChildren(...shown().map(tile));
  if (!$("picker").open) fit(tiles);
  state.cursor = Math.min(state.cursor, tiles.children.length - 1);
  tiles.children[state.cursor].classList.add("current");
}

function fit(tiles) {
  const around = document.querySelector(".actions").offsetHeight + $("grid").offsetHeight - tiles.offsetHeight;
  const room = innerHeight - ($("grid").getBoundingClientRect().top + scrollY) - around - 8;
  for (let lines = Math.ceil(tiles.children.length / columns); ; lines--) {
    tiles.style.height = `${Math.min(room, lines * TILE_HEIGHT)}px`;
    if (lines === 1 || tiles.scrollHeight <= tiles.clientHeight) break;
    gridSize = (lines - 1) * columns;
    while (tiles.children.length > gridSize) tiles.lastChild.remove();
  }
  tiles.style.height = `${Math.max(tiles.scrollHeight, tiles.clientHeight)}px`;
}
