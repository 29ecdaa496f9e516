// Typing a number. A choice is VALUE and the number.

const VALUE = "value:";
const editor = {
  title: "Type the true value",
  help: () => `Enter saves · further than ${about.form.tolerance} off counts as wrong`,
  name: (choice) => String(Number(Number(choice.slice(VALUE.length)).toPrecision(10))),
  start: (item) => item && item.suggested !== NO_LABEL ? editor.name(item.suggested) : "",

  options(typed) {
    const plain = typed.normalize("NFKC").replace("−", "-").replace(/[$€£¥\s]|,(?=\d{3}[\d,]*\.)/g, "");
    // 1,200 may be either of two numbers, so a comma before three digits is refused.
    const isNumber = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(plain) && !/[1-9]\d*,\d{3}$/.test(plain);
    const value = Number(plain.replace(",", "."));
    if (!isNumber || !Number.isFinite(value)) return {options: [], hint: "Type a number, such as 1200 or 1.2."};
    return {options: [{content: [`Save ${value}`], take: () => pick(VALUE + value)}]};
  },
};
