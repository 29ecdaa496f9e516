// A mask over its image, edited a region at a time. A choice is MASK, the width, and then each run
// of pixels as its class and its length.

const MASK = "mask:", MOST_REGIONS = 60, LEAST_SHARE = 0.0002;
const runsOf = (choice) => choice.slice(MASK.length).split(",").map(Number);
let sheet = null;  // the row on show

function decoded(choice) {
  const [width, ...runs] = runsOf(choice);
  const pixels = new Uint8Array(runs.reduce((sum, number, i) => sum + i % 2 * number, 0));
  for (let i = 0, at = 0; i < runs.length; i += 2) pixels.fill(runs[i], at, at += runs[i + 1]);
  return {width, pixels};
}

function encoded({width, pixels}) {
  const runs = [width];
  for (let start = 0, end = 1; start < pixels.length; end++) {
    if (pixels[end] === pixels[start]) continue;
    runs.push(pixels[start], end - start);
    start = end;
  }
  return MASK + runs.join();
}

// As in label_model.py.
function colourOf(code) {
  const name = about.classes[code];
  return name[0] === "#" ? name : `hsl(${210 + 137.5 * code} 90% ${35 + code % 3 * 15}%)`;
}

function swatch(code) {
  const square = make("i", "swatch");
  square.style.background = colourOf(code);
  return make("span", "class", square, about.classes[code]);
}

// The connected pixels that have one kind, largest first. A kind of -1 makes none.
function connected(kinds, width) {
  const found = [], seen = new Uint8Array(kinds.length), trail = new Uint32Array(kinds.length);
  for (let seed = 0, end = 0; seed < kinds.length; seed++) {
    if (seen[seed] || kinds[seed] < 0) continue;
    const start = end, reach = (at) => {
      if (!seen[at] && kinds[at] === kinds[seed]) [seen[at], trail[end++]] = [1, at];
    };
    reach(seed);
    for (let i = start; i < end; i++) {
      const at = trail[i];
      reach(at - width);
      reach(at + width);
      if (at % width) reach(at - 1);
      if ((at + 1) % width) reach(at + 1);
    }
    found.push(trail.subarray(start, end));
  }
  return found.sort((a, b) => b.length - a.length);
}

function commonest(pixels, region) {
  const counts = new Uint32Array(about.classes.length);
  for (const at of region) counts[pixels[at]]++;
  return counts.indexOf(Math.max(...counts));
}

// The suggested changes come first, and then the regions that they leave.
function openSheet(item) {
  const {width, pixels: given} = decoded(item.given === NO_LABEL ? item.suggested : item.given);
  const fitting = (choice) => {
    const mask = String(choice).startsWith(MASK) && decoded(choice);
    return mask.width === width && mask.pixels.length === given.length ? mask.pixels : given;
  };
  const suggested = fitting(item.suggested), least = LEAST_SHARE * given.length;
  const changes = connected(Int16Array.from(given, (code, at) => code === suggested[at] ? -1 : 0), width);
  const rest = connected(Int16Array.from(given, (code, at) => code === suggested[at] ? code : -1), width);
  const regions = [...changes.filter((one) => one.length >= least), ...rest.filter((one) => one.length >= least).slice(0, MOST_REGIONS)];
  const canvas = Object.assign(make("canvas"), {width, height: given.length / width, onclick: clickSheet});
  sheet = {item, width, given, suggested, regions, canvas, all: [...changes, ...rest], saved: fitting(item.decided)};
  Object.assign(sheet, {pixels: sheet.saved.slice(), place: 0, tinted: true, bar: make("div", "tools region")});
  drawSheet();
}

function clickSheet({offsetX, offsetY}) {
  const {width, height, clientWidth, clientHeight} = sheet.canvas, scale = Math.min(clientWidth / width, clientHeight / height);
  const x = Math.floor((offsetX - clientWidth / 2) / scale + width / 2), y = Math.floor((offsetY - clientHeight / 2) / scale + height / 2);
  const region = x >= 0 && x < width && sheet.all.find((one) => one.includes(y * width + x));
  if (!region) return;
  if (!sheet.regions.includes(region)) sheet.regions.push(region);
  sheet.place = sheet.regions.indexOf(region);
  drawSheet();
}

function drawSheet() {
  const {canvas, width, pixels, given, suggested} = sheet, pen = canvas.getContext("2d");
  const region = sheet.regions[sheet.place] ?? [];
  const colours = about.classes.map((_, code) => {
    pen.fillStyle = colourOf(code);
    return [...pen.fillStyle.match(/\w\w/g).map((hex) => parseInt(hex, 16)), sheet.tinted ? 96 : 0];
  });
  const image = pen.createImageData(width, canvas.height), inside = new Uint8Array(pixels.length);
  pixels.forEach((code, at) => image.data.set(colours[code], 4 * at));
  for (const at of region) inside[at] = 1;
  const step = Math.ceil(width / 500), isEdge = (at, by) => [by, -by, by * width, -by * width].some((one) => !inside[at + one]);
  for (const at of region) {
    if (isEdge(at, step)) image.data.set([255, 255, 255, 255], 4 * at);
    else if (isEdge(at, 2 * step)) image.data.set([0, 0, 0, 160], 4 * at);
  }
  pen.putImageData(image, 0, 0);

  const [was, now, meant] = [given, pixels, suggested].map((one) => commonest(one, region));
  const button = (key, text, enabled = true) => Object.assign(
    make("button", "", make("kbd", "", key), ` ${text}`), {disabled: !enabled, onclick: SHEET_KEYS[key.toLowerCase()]},
  );
  const isSuggested = region.some((at) => suggested[at] !== given[at]);
  sheet.bar.replaceChildren(
    make("span", "note", `Region ${sheet.place + 1} of ${sheet.regions.length}:`), swatch(was),
    ...now !== was ? ["→", swatch(now)] : isSuggested ? [make("span", "note", "suggested"), swatch(meant)] : [],
    make("span", "tools", button("N", "Next"), button("Y", isTaken(region) && isSuggested ? "Restore" : "Accept region", isSuggested),
      button("O", "Overlay"), button("Enter", "Save", isEdited())),
  );
}

const isTaken = (region) => region.every((at) => sheet.pixels[at] === sheet.suggested[at]);
const isEdited = () => sheet.pixels.some((code, at) => code !== sheet.saved[at]);

function paint(classAt) {
  for (const at of sheet.regions[sheet.place] ?? []) sheet.pixels[at] = classAt(at);
  drawSheet();
}

function turn(by) {
  sheet.place = (sheet.place + by + sheet.regions.length) % sheet.regions.length;
  drawSheet();
}

const SHEET_KEYS = {
  n: () => turn(1),
  p: () => turn(-1),
  arrowright: () => turn(1),
  arrowleft: () => turn(-1),
  y() {
    const source = isTaken(sheet.regions[sheet.place] ?? []) ? sheet.given : sheet.suggested;
    paint((at) => source[at]);
  },
  o() {
    sheet.tinted = !sheet.tinted;
    drawSheet();
  },
  escape() {
    sheet.pixels.set(sheet.saved);
    drawSheet();
  },
  enter: () => isEdited() && choose(encoded(sheet)),
};

const editor = {
  title: "Type the region's class",
  help: () => "Enter gives the outlined region that class",
  start: () => "",
  isEdited: () => sheet && sheet.item === current() && isEdited(),

  name(choice) {
    const runs = runsOf(choice), counts = about.classes.map(() => 0);
    for (let i = 1; i < runs.length; i += 2) counts[runs[i]] += runs[i + 1];
    const total = counts.reduce((a, b) => a + b), largest = [...counts.keys()].filter((code) => counts[code]).sort((a, b) => counts[b] - counts[a]);
    return largest.slice(0, 3).map((code) => `${about.classes[code]}: ${percent(counts[code] / total, 1)}`).join(", ") + (largest.length > 3 ? ", …" : "");
  },

  content(item) {
    const images = pictures({...item, images: item.images.slice(0, 1)}, 1024) || make("div", "pictures");
    sheet = null;
    if (item.given === NO_LABEL && item.suggested === NO_LABEL) return [images];
    openSheet(item);
    images.append(sheet.canvas);
    const present = [...new Set([...new Set(sheet.given), ...new Set(sheet.suggested)])].sort((a, b) => a - b);
    return [images, sheet.bar, make("p", "note legend", ...present.map(swatch), "Click a region; C gives it another class.")];
  },

  options(name) {
    const choices = sheet ? matching([], name).choices : [];
    const take = (code) => () => {
      paint(() => code);
      closePicker();
      lookAgain();  // a second Enter would save the row
    };
    return {options: choices.map((code) => ({content: [swatch(code)], take: take(code)})), hint: choices.length ? "" : "No class has that name."};
  },

  key(event) {
    const command = SHEET_KEYS[event.key.toLowerCase()];
    const isForControl = event.target.closest(event.key === "Enter" ? "button, select" : "select");
    if (!command || isForControl || !sheet || sheet.item !== current()) return false;
    if (!event.repeat) command();
    return true;
  },
};
