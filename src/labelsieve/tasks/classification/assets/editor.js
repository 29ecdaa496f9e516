// Choosing a class by name, or giving a new one. A choice is a class's number, or NEW and a name.

const NEW = "new:";
const editor = {
  title: "Type a class's name",
  help: () => "Enter chooses",
  name: (choice) => choice.slice(NEW.length),
  start: () => "",

  options(name) {
    const marked = Object.values(state.marks).filter((choice) => String(choice).startsWith(NEW));
    const {choices, isKnown} = matching([...newClasses, ...marked], name);
    const options = choices.map((choice) => ({content: [className(choice)], take: () => pick(choice)}));
    if (!name || isKnown) return {options};
    const content = ["Add “", make("bdi", "", name), "” as a new class"];
    // A typo must not become a class, so Enter alone never adds one.
    const hint = options.length ? "" : "No class has that name. To add it, press ↓ and Enter.";
    return {options: [...options, {content, look: "new", take: () => pick(NEW + name)}], hint};
  },
};
