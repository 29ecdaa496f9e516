// Drawing one row, and the rows like it.

function pictures(item, size) {
  if (!item.images.length) return "";
  return make("div", "pictures", ...item.images.map((column, place) => {
    const image = make("img");
    image.alt = `${column}: the image cannot be read`;
    image.onload = () => image.classList.toggle("tiny", image.naturalWidth <= 64);
    image.src = `/image/${item.row}/${place}?${new URLSearchParams({size, token})}`;
    return image;
  }));
}

const picturesOf = (item) => state.grid ? item.small ??= pictures(item, 256) : item.large ??= pictures(item, 1024);

function content(item, images, isBrief) {
  const named = !isBrief && item.texts.length + item.cells.length > 1;
  const texts = item.texts.slice(0, isBrief ? 1 : undefined).map(([name, text]) => {
    const quote = make("blockquote", text.length > 400 ? "long" : "", text);
    quote.dir = "auto";
    return make("div", "", named ? make("p", "note", name) : "", quote);
  });
  const room = !isBrief ? undefined : item.images.length + item.sounds.length + texts.length ? 0 : 6;
  const cells = item.cells.slice(0, room).map(([name, value]) => make("div", "", make("dt", "", name), make("dd", "", value)));
  const omitted = item.omitted && !isBrief ? make("p", "note", `${count(item.omitted)} more columns are not shown.`) : "";
  return [images, ...players(item, isBrief), ...texts, cells.length ? make("dl", "cells", ...cells) : "", omitted];
}

let drawnItem = null;

function drawRow(item) {
  const decided = item.decided === null ? "" : ` · decided before: ${nameOf(item.decided)}`;
  const marked = item.row in state.marks ? ` · marked in the grid, not saved: ${nameOf(state.marks[item.row])}` : "";
  $("where").textContent = `Row ${item.row}${item.id ? ` · ${item.id}` : ""}${decided}${marked}`;
  if (item === drawnItem) return;  // a long text keeps its place
  drawnItem = item;
  forgetPlayers();
  $("single").dataset.row = item.row;
  $("item").replaceChildren(...editor.content?.(item) ?? content(item, picturesOf(item), false));
  $("item").scrollTop = 0;
  for (const id of ["given", "suggested"]) {
    $(id).replaceChildren(...wrapping(nameOf(item[id])));
    $(id).classList.toggle(id, item.given !== item.suggested);
  }
  $("chance").textContent = item.given === NO_LABEL || item.reason.startsWith("Not judged") ? "–" : chance(item.chance);
  const sampled = item.chance < 0.2 && !item.picked && $("comparison").hidden;
  $("reason").textContent = item.reason + (sampled ? " Checking such rows too keeps the estimate honest." : "");
  $("vote").textContent = item.vote;
  $("vote").hidden = !item.vote;
  $("similar").replaceChildren(...item.similar.map((other) => {
    const label = other.decided ?? other.given;
    const look = label === item.given ? (item.given === item.suggested ? "" : "given") : label === item.suggested ? "suggested" : "";
    const where = make("span", "note", other.decided === null ? `#${other.row}` : "reviewed");
    return make("article", "", ...content(other, pictures(other, 256), true), make("footer", "", chip(label, look), where));
  }));
}
