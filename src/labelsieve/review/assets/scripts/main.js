// Drawing the whole page, and starting it.

const POLL_MS = 1500;

function draw() {
  if (!about) return;
  const {grid, scope} = state, any = queue.length > 0;
  $("single").hidden = grid || !any;
  $("neighbours").hidden = grid || !queue[0]?.similar.length;
  $("grid").hidden = $("save").hidden = !grid || !any;
  $("finished").hidden = any || !exhausted || scope.length > 0;
  $("scope-finished").hidden = any || !exhausted || !scope.length;
  $("scope").value = JSON.stringify(scope);
  $("scope-note").hidden = !scope.length;
  $("single-mode").ariaPressed = !grid;
  $("grid-mode").ariaPressed = grid;
  if (!any) playing?.pause();
  if (any) grid ? drawGrid() : drawRow(current());
  for (const button of document.querySelectorAll(".actions .decides")) button.disabled = !any;
  $("keep").disabled = !any || current().given === NO_LABEL;
  $("accept").disabled = !any || current().suggested === NO_LABEL;
  $("undo").disabled = !state.done.length;
  $("redo").disabled = !state.undone.length;
  if ($("picker").open) drawOptions();
  noteShown();
  remember();
}

function drawAbout() {
  $("name").textContent = `reviewing ${about.name}`;
  $("scope").hidden = $("class").hidden = !about.classes.length;
  $("modes").hidden = !about.images || Boolean(editor.content);
  $("notice").hidden = !about.notes.length;
  $("notice").textContent = about.notes.join(" ");
  const option = (text, scope) => new Option(text, JSON.stringify(scope));
  $("pairs").append(...about.pairs.map(({classes, rows}) => option(`${classes.map(nameOf).join(" ↔ ")} (${count(rows)} flagged)`, classes)));
  about.classes.forEach((name, code) => $("classes").append(option(name, [code])));
  about.longestWord = about.classes.flatMap(wordsOf).reduce((most, word) => Math.max(most, word.length), 0);
}

async function start() {
  const [found, progress, held] = await Promise.all([call("about"), call("progress"), fetchRows(state.held)]);
  [about, queue] = [found, held];
  drawAbout();
  drawProgress(progress);
  await fill();
}

async function poll() {
  if (about) await call(`progress?tab=${state.tab}`).then(drawProgress, () => {});
  else if (!busy) step(start);
  setTimeout(poll, POLL_MS);
}

addEventListener("resize", draw);
poll();
