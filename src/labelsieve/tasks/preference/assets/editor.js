// The two answers side by side, and a key for each. A choice is a side's number, or a tie's.

const SIDE_KEYS = {1: 0, arrowleft: 0, 2: 1, arrowright: 1, 3: 2, t: 2, 4: 3};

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
    const sounds = players(item).slice(0, item.sounds.length);
    const texts = names.map((name) => values.get(name) ?? "");
    // Two conversations that differ in their last turn: what they share is shown once.
    let same = 0;
    while (same < texts[0].length && texts[0][same] === texts[1][same]) same++;
    const shared = texts[0].slice(0, same).match(/^.*\n(?=(assistant|model|gpt|bot):)/is)?.[0] ?? "";
    const cards = names.map((name, side) => {
      const image = images[item.images.indexOf(name)];
      const sound = sounds[item.sounds.indexOf(name)];
      return answerCard(item, side, image ? make("div", "pictures", image) : sound ?? quotation(texts[side].slice(shared.length)));
    });
    const others = (pairs) => pairs.filter(([name]) => !names.includes(name));
    const otherImages = images.filter((_, place) => !names.includes(item.images[place]));
    const ties = about.classes.slice(2, 4).map((name, place) => Object.assign(
      make("button", "", make("kbd", "", `${place + 3}`), " ", make("bdi", "", name)), {onclick: () => choose(place + 2)},
    ));
    return [
      ...content({...item, sounds: [], texts: others(item.texts), cells: [], omitted: 0}, otherImages.length ? make("div", "pictures", ...otherImages) : "", false),
      ...sounds.filter((_, place) => !names.includes(item.sounds[place])),
      shared ? quotation(shared.trim()) : "",
      make("div", "answers", ...cards),
      ties.length ? make("div", "ties", ...ties) : "",
      ...content({...item, sounds: [], texts: [], cells: others(item.cells)}, "", false),
    ];
  },

  key(event) {
    const choice = SIDE_KEYS[event.key.toLowerCase()];
    if (state.grid || !(choice < about.classes.length) || event.target.closest("select")) return false;
    if (!event.repeat) choose(choice);
    return true;
  },
};
