// Boxes on an image. A choice is PREFIX and a JSON list of [class, x, y, w, h, is a crowd].

const editor = (() => {
  const PREFIX = "boxes:", HANDLE = 7, CLASSES_SHOWN = 4;
  const ARROWS = {arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1]};
  // A mark has a box as it is `now`, or null; a doubted one also has a `hint`, which is a box or null.
  let item, marks, chosen, original, size, canvas, classes, buttons, drag = null;

  const boxesIn = (choice) => String(choice).startsWith(PREFIX) ? JSON.parse(choice.slice(PREFIX.length)) : [];
  const choice = () => PREFIX + JSON.stringify(marks.map((mark) => mark.now).filter(Boolean));
  const isIn = (boxes) => (box) => boxes.some((other) => String(other) === String(box));
  const boxOf = (mark) => mark.now ?? mark.hint;
  const isOpen = (mark) => boxOf(mark) && !boxOf(mark)[5];
  const exact = (value) => about.form.whole ? Math.round(value) : Math.round(10 * value) / 10;
  const within = (value, low, high) => Math.min(Math.max(value, low), high);

  function overlap([, x, y, w, h], [, u, v, s, t]) {
    const shared = Math.max(Math.min(x + w, u + s) - Math.max(x, u), 0) * Math.max(Math.min(y + h, v + t) - Math.max(y, v), 0);
    return shared / (w * h + s * t - shared);
  }

  function reset() {
    const start = boxesIn(item.decided === null || item.decided === DROP ? item.given : item.decided);
    const suggested = item.decided === null && item.suggested !== NO_LABEL ? boxesIn(item.suggested) : start;
    marks = start.map((now) => isIn(suggested)(now) ? {now} : {now, hint: null});
    for (const hint of suggested.filter((box) => !isIn(start)(box))) {
      const near = marks.filter((mark) => mark.hint === null && overlap(mark.now, hint) > 0.05);
      if (near.length) near.reduce((a, b) => overlap(a.now, hint) >= overlap(b.now, hint) ? a : b).hint = hint;
      else marks.push({now: null, hint});
    }
    original = choice();
    chosen = null;
  }

  function shape(tag, attributes, ...children) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  }

  function paint() {
    const pixel = Math.max(size[0] / canvas.clientWidth, size[1] / canvas.clientHeight);
    const layers = marks.flatMap((mark) => [
      ...mark.now ? [[mark, mark.now, mark.now[5] ? "crowd" : "hint" in mark ? "doubted" : "plain"]] : [],
      ...mark.hint ? [[mark, mark.hint, "hint"]] : [],
    ]).sort(([, a], [, b]) => b[5] - a[5] || b[3] * b[4] - a[3] * a[4]);  // small boxes stay within reach
    const shapes = layers.map(([mark, [, x, y, width, height], look]) => Object.assign(
      shape("rect", {x, y, width: Math.max(width, pixel), height: Math.max(height, pixel), class: `${look} ${mark === chosen ? "chosen" : ""}`}), {mark},
    ));
    if (Number.isFinite(pixel)) {
      for (const [mark, [code, x, y, , h], look] of layers) {
        const line = look === "hint" && mark.now ? y + h - 4 * pixel : y + 12 * pixel;
        shapes.push(shape("text", {x: x + 3 * pixel, y: line, "font-size": 11 * pixel, class: look}, nameOf(code)));
      }
      const [, x, y, w, h] = chosen ? boxOf(chosen) : [];
      for (const [across, down] of chosen ? [[0, 0], [1, 0], [0, 1], [1, 1]] : []) {
        const handle = shape("circle", {cx: x + across * w, cy: y + down * h, r: HANDLE * pixel});
        shapes.push(Object.assign(handle, {anchor: [x + (1 - across) * w, y + (1 - down) * h]}));
      }
    }
    canvas.replaceChildren(...shapes);
    if (chosen) classes.value = boxOf(chosen)[0];
    buttons.y.disabled = !chosen || !("hint" in chosen);
    buttons.x.disabled = !chosen;
    buttons.escape.disabled = choice() === original && !chosen;
  }

  function set(mark, box) {
    mark.now = box;
    delete mark.hint;
  }

  function place(left, top, right, bottom) {
    const [x, y] = [exact(within(Math.min(left, right), 0, size[0] - 1)), exact(within(Math.min(top, bottom), 0, size[1] - 1))];
    const [w, h] = [within(Math.max(left, right), x + 1, size[0]) - x, within(Math.max(top, bottom), y + 1, size[1]) - y];
    set(chosen, [boxOf(chosen)[0], x, y, exact(w), exact(h), false]);
  }

  function shift([, x, y, w, h], across, down) {
    const [left, top] = [within(x + across, 0, size[0] - w), within(y + down, 0, size[1] - h)];
    place(left, top, left + w, top + h);
  }

  function add(left, top, right, bottom) {
    marks.push(chosen = {now: [Number(classes.value)]});
    place(left, top, right, bottom);
  }

  // Doubted boxes come first.
  function next(by) {
    const open = marks.filter(isOpen), order = [...open.filter((m) => "hint" in m), ...open.filter((m) => !("hint" in m))];
    chosen = order.at((Math.max(order.indexOf(chosen), by > 0 ? -1 : 0) + by) % order.length) ?? null;
  }

  function settle(box) {
    set(chosen, box);
    chosen = marks.find((mark) => "hint" in mark) ?? (box && chosen);
  }

  const ACTIONS = {
    n: ["N", "Next", (event) => next(event.shiftKey ? -1 : 1)],
    y: ["Y", "Accept box", () => chosen && "hint" in chosen && settle(chosen.hint)],
    x: ["X", "Delete", () => chosen && settle(null)],
    b: ["B", "Add", () => add(0.4 * size[0], 0.4 * size[1], 0.6 * size[0], 0.6 * size[1])],
    escape: ["Esc", "Reset", reset],
    enter: ["Enter", "Save", () => choose(choice() === original ? item.decided ?? (item.given === NO_LABEL ? original : item.given) : choice())],
  };

  function point(event) {
    const {x, y} = new DOMPoint(event.clientX, event.clientY).matrixTransform(canvas.getScreenCTM().inverse());
    return [x, y];
  }

  function grab(event) {
    const {mark, anchor} = event.target, from = point(event);
    if (!anchor) chosen = mark && isOpen(mark) && !event.shiftKey ? mark : null;
    drag = {from, anchor: anchor ?? (chosen ? null : from), box: chosen && boxOf(chosen), start: event, moved: false};
    canvas.setPointerCapture(event.pointerId);
    paint();
  }

  function pull(event) {
    if (!drag) return;
    drag.moved ||= Math.hypot(event.clientX - drag.start.clientX, event.clientY - drag.start.clientY) > 3;
    if (!drag.moved) return;  // a click changes nothing
    const to = point(event);
    if (!drag.anchor) shift(drag.box, to[0] - drag.from[0], to[1] - drag.from[1]);
    else (chosen ? place : add)(...drag.anchor, ...to);
    paint();
  }

  function controls() {
    classes = make("select", "", ...about.classes.map((name, code) => new Option(name, code)));
    classes.ariaLabel = "The box's class";
    classes.onchange = () => {
      if (chosen) set(chosen, boxOf(chosen).with(0, Number(classes.value)));
      paint();
    };
    buttons = Object.fromEntries(Object.entries(ACTIONS).map(([key, [cap, name, act]]) => {
      const button = make("button", "", make("kbd", "", cap), ` ${name}`);
      button.onclick = (event) => (act(event), paint());
      return [key, button];
    }));
    const {n, y, x, b, escape, enter} = buttons;
    return make("div", "tools", n, y, x, make("label", "", make("kbd", "", "L"), " ", classes), b, escape, enter);
  }

  return {
    title: "",
    isEdited: () => item && item === current() && choice() !== original,

    name(choice) {
      const counts = Map.groupBy(boxesIn(choice).sort(([a], [b]) => a - b), ([code]) => code);
      const names = [...counts].map(([code, boxes]) => `${boxes.length} ${nameOf(code)}`);
      return [...names.slice(0, CLASSES_SHOWN), ...names[CLASSES_SHOWN] ? ["…"] : []].join(", ") || "no boxes";
    },

    content(shown) {
      [item, size] = [shown, shown.size];
      reset();
      canvas = shape("svg", {viewBox: `0 0 ${size.join(" ")}`});
      Object.assign(canvas, {onpointerdown: grab, onpointermove: pull, onlostpointercapture: () => drag = null});
      new ResizeObserver(paint).observe(canvas);
      const image = item.images.length ? pictures(item, 1024).firstChild : "";
      const help = "Red is doubted, dashed is suggested. Drag a box or its corner; Shift-drag draws one. Arrows move, with Shift resize.";
      return [make("div", "stage", image, canvas), controls(), make("p", "note", help)];
    },

    edit() {
      next(1);
      paint();
    },

    key(event) {
      const key = {delete: "x", backspace: "x"}[event.key.toLowerCase()] ?? event.key.toLowerCase();
      if (!item || item !== current()) return false;
      if (event.target === classes && (key === "enter" || key === "escape")) return classes.blur(), true;
      if (event.target.closest(key === "enter" ? "button, select" : "select")) return false;
      if (key === "l") classes.focus();
      else if (key in ACTIONS) event.repeat || ACTIONS[key][2](event);
      else if (key in ARROWS && chosen) {
        const box = boxOf(chosen), [, x, y, w, h] = box;
        const [across, down] = ARROWS[key].map((by) => by * Math.ceil(Math.max(...size) / 250));
        if (event.shiftKey) place(x, y, Math.max(x + w + across, x), Math.max(y + h + down, y));
        else shift(box, across, down);
      } else return false;
      paint();
      return true;
    },
  };
})();
