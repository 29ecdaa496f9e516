// The two answers side by side, and a key for each. A choice is a side's number, or a tie's.

const SIDE_KEYS = {1: 0, arrowleft: 0, 2: 1, arrowright: 1, 3: 2, t: 2, 4: 3};
const LONG_START = 300, LEAD = 30;  // characters

function answerCard(item, side, body) {
  const marks = [];
  if (item.given === side) marks.push(make("span", `label ${item.suggested === side ? "" : "given"}`, "given"));
  else if (item.suggested === side) marks.push(make("span", "label suggested", "suggested"));
  const button = make("button", "", make("kbd", "", `${side + 1}`), " ", make("bdi", "", about.form.compared[side]), " is better");
  button.onclick = () => choose(side);
  return make("div", "answer", make("div", "heading", button, ...marks), body);
}

function quotation(text) {
  return Object.assign(make("blockquote", "", text), {dir: "auto"});
}

// What two answers share is shown once: all turns but the last, or any long start.
function sharedStart([first, second]) {
  let same = 0;
  while (same < first.length && first[same] === second[same]) same++;
  const start = first.slice(0, same), turns = start.match(/^.*\n(?=(assistant|model|gpt|bot):)/is)?.[0] ?? "";
  if (first === second || same - turns.length < LONG_START) return turns;
  return start.slice(0, -LEAD).replace(/(?<=\s)\S{1,30}$|[\ud800-\udbff]$/, "");
}

// Data without ties has no label for one, so there a tie drops the pair.
const tieButtons = () => about.classes.length > 2
  ? about.classes.slice(2, 4).map((name, place) => [name, place + 2])
  : [["Tie: drop the pair", DROP]];

const editor = {
  title: "Choose the better answer",
  help: () => "Enter chooses",
  name: String,
  start: () => "",
  options: (name) => ({
    options: matching([], name).choices.map((choice) => ({content: [className(choice)], take: () => pick(choice)})),
  }),

  content(item) {
    const names = about.form.compared, values = new Map([...item.texts, ...item.cells]);
    const images = [...pictures(item, 1024).children ?? []];
    const sounds = players(item), playerHelp = sounds.pop() ?? "";
    const texts = names.map((name) => values.get(name) ?? "");
    const shared = sharedStart(texts);
    const cards = names.map((name, side) => {
      const image = images[item.images.indexOf(name)];
      const sound = sounds[item.sounds.indexOf(name)];
      return answerCard(item, side, image ? make("div", "pictures", image) : sound ?? quotation(texts[side].slice(shared.length)));
    });
    const others = (pairs) => pairs.filter(([name]) => !names.includes(name));
    const otherImages = images.filter((_, place) => !names.includes(item.images[place]));
    const ties = tieButtons().map(([name, choice], place) => Object.assign(
      make("button", "", make("kbd", "", `${place + 3}`), " ", make("bdi", "", name)), {onclick: () => choose(choice)},
    ));
    return [
      ...content({...item, sounds: [], texts: others(item.texts), cells: [], omitted: 0}, otherImages.length ? make("div", "pictures", ...otherImages) : "", false),
      ...sounds.filter((_, place) => !names.includes(item.sounds[place])),
      shared ? Object.assign(quotation(shared.trim()), {className: "shared"}) : "",
      make("div", "answers", ...cards),
      playerHelp,
      make("div", "ties", ...ties),
      ...content({...item, sounds: [], texts: [], cells: others(item.cells)}, "", false),
    ];
  },

  key(event) {
    const key = event.key.toLowerCase(), choice = [0, 1, ...tieButtons().map(([, tie]) => tie)][SIDE_KEYS[key]];
    const seeks = rowPlayers.length && key.startsWith("arrow");
    if (state.grid || seeks || choice === undefined || event.target.closest("select")) return false;
    if (!event.repeat) choose(choice);
    return true;
  },
};
