// Editing a sentence's spans in place. A choice is JSON: `spans` as [start, end, type], and `words`
// if they count words. An item's `words` are [start, end, word, the gap after it].

let draft = null;
const spansIn = (choice) => typeof choice === "string" && choice.startsWith("{") ? JSON.parse(choice).spans : [];
const covers = (span, word) => span[0] < word[1] && word[0] < span[1];
const holds = (spans, span) => spans.some((other) => String(other) === String(span));
const selection = () => [Math.min(draft.anchor, draft.head), Math.max(draft.anchor, draft.head)];

function startDraft(item) {
  const spans = spansIn(item.decided?.startsWith?.("{") ? item.decided : item.flagged || item.given === NO_LABEL ? item.suggested : item.given);
  draft = {item, spans, anchor: null, head: null, edited: false, element: draft?.item === item ? draft.element : make("div", "tagging")};
  drawDraft();
}

// The words, with each span's in one mark. Those that `others` lacks stand out.
function sentence(spans, others, look, dress = () => {}) {
  const line = make("p", "sentence");
  line.dir = "auto";
  let mark = null;
  draft.item.words.forEach((word, place) => {
    const span = spans.find((one) => covers(one, word)), element = make("span", "word", word[2] || `#${place + 1}`);
    dress(element, place);
    if (span) mark ??= line.appendChild(make("mark", holds(others, span) ? "" : look));
    (mark ?? line).append(element);
    if (span && !covers(span, draft.item.words[place + 1] ?? [])) {
      mark.append(make("small", "", span[2]));
      mark = null;
    }
    (mark ?? line).append(word[3]);
  });
  return line;
}

function drawDraft() {
  const {item, spans, edited} = draft, given = spansIn(item.given), [first, last] = selection(), selected = draft.head !== null;
  const editable = sentence(spans, given, "new", (element, place) => {
    element.classList.toggle("selected", selected && first <= place && place <= last);
    element.dataset.place = place;
  });
  editable.id = "draft";
  const placeOf = (event) => Number(event.target.closest(".word, mark")?.querySelector(".word")?.dataset.place ?? event.target.dataset.place);
  editable.onmousedown = (event) => {
    event.preventDefault();
    if (!isNaN(placeOf(event))) select(placeOf(event), event.shiftKey, true);
  };
  editable.onmousemove = (event) => {
    if (event.buttons && selected && event.target.dataset.place && placeOf(event) !== draft.pointed) select(placeOf(event), true);
  };
  const button = (key, text, enabled, onclick) => Object.assign(
    make("button", "", key ? make("kbd", "", key) : "", make("bdi", "", text)), {disabled: !enabled, onclick},
  );
  const buttons = item.types.map((type, place) => button(place < 9 && String(place + 1), type || "span", selected, () => setType(type)));
  if (item.may_clear) buttons.push(button("0", "No span", selected, () => setType(null)));
  buttons.push(Object.assign(button("Enter", "Save", edited || selected, saveDraft), {id: "save-spans"}));
  const help = selected ? "← → move · Shift extends · ↑ ↓ change the type · Esc starts again" : "click or drag over words, or press C";
  draft.element.replaceChildren(
    make("p", "note", "Given"), sentence(given, spans, "old"),
    make("p", "note", `${edited ? "Edited, not saved" : "Corrected"} · ${help}`), editable,
    make("div", "types", ...buttons),
  );
  editable.querySelector(`[data-place="${draft.head}"]`)?.scrollIntoView({block: "nearest"});
}

function select(place, extending, wholeSpan) {
  const {words} = draft.item, span = wholeSpan && !extending && draft.spans.find((one) => covers(one, words[place] ?? []));
  if (!words[place]) return;
  draft.pointed = draft.head = place;
  if (!extending || draft.anchor === null) draft.anchor = place;
  if (span) [draft.anchor, draft.head] = [words.findIndex((w) => covers(span, w)), words.findLastIndex((w) => covers(span, w))];
  drawDraft();
}

// What is left of a span on either side of the selection stays.
function setType(type) {
  const {words} = draft.item, [first, last] = selection(), range = [words[first][0], words[last][1]];
  const kept = draft.spans.flatMap((span) => !covers(span, range) ? [span] : [
    ...covers(span, words[first - 1] ?? []) ? [[span[0], words[first - 1][1], span[2]]] : [],
    ...covers(span, words[last + 1] ?? []) ? [[words[last + 1][0], span[1], span[2]]] : [],
  ]);
  draft.spans = [...kept, ...type === null ? [] : [[...range, type]]].sort((a, b) => a[0] - b[0]);
  draft.edited = true;
  drawDraft();
}

function turnType(by) {
  const types = [...draft.item.types, ...draft.item.may_clear ? [null] : []];
  const now = draft.spans.find((span) => covers(span, draft.item.words[draft.head]))?.[2] ?? null;
  setType(types.at((types.indexOf(now) + by) % types.length));
}

function saveDraft() {
  choose(JSON.stringify({spans: draft.spans, words: draft.item.words.length}));
}

const editor = {
  title: "Edit the spans",
  isEdited: () => draft?.edited && draft.item === current(),

  name(choice) {
    const {spans, words} = JSON.parse(choice);
    const where = ([start, end]) => words === undefined ? `${start}:${end}` : end > start + 1 ? `${start + 1}–${end}` : end;
    const named = spans.slice(0, 6).map((span) => `${span[2]} at ${where(span)}`);
    return named.join(", ") + (spans.length > 6 ? ", …" : "") || "(no span)";
  },

  content(item) {
    startDraft(item);
    return [draft.element];
  },

  edit(item) {
    const given = spansIn(item.given), disputed = [...draft.spans, ...given].find((span) => !holds(given, span) || !holds(draft.spans, span));
    select(Math.max(item.words.findIndex((word) => disputed && covers(disputed, word)), 0), false, true);
  },

  key(event) {
    if (!draft || draft.item !== current() || draft.head === null || event.target.closest("select")) return false;
    const {item} = draft, forward = getComputedStyle($("draft")).direction === "rtl" ? -1 : 1;
    const clear = () => item.may_clear && setType(null);
    const command = {
      ArrowLeft: () => select(draft.head - forward, event.shiftKey),
      ArrowRight: () => select(draft.head + forward, event.shiftKey),
      ArrowDown: () => turnType(1),
      ArrowUp: () => turnType(-1),
      Escape: () => startDraft(item),
      Enter: !event.target.closest("button") && (() => event.repeat || saveDraft()),
      0: clear, Backspace: clear, Delete: clear,
    }[event.key] ?? (/^[1-9]$/.test(event.key) && event.key <= item.types.length && (() => setType(item.types[event.key - 1])));
    if (command) command();
    return Boolean(command);
  },
};
