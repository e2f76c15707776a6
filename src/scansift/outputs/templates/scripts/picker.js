// Choose a class. Typing narrows the list; Enter takes the highlighted one.

// Counts the letters to add, drop, change or swap between two words.
function editDistance(a, b) {
  const costs = [...Array(a.length + 1).keys()].map((i) => [...Array(b.length + 1).keys()].map((j) => i + j));
  for (let i = 1; i <= a.length; i++) {
    for (let j = 1; j <= b.length; j++) {
      const swap = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? costs[i - 2][j - 2] + 1 : Infinity;
      costs[i][j] = Math.min(costs[i - 1][j] + 1, costs[i][j - 1] + 1, costs[i - 1][j - 1] + (a[i - 1] !== b[j - 1]), swap);
    }
  }
  return costs[a.length][b.length];
}

// The classes that a typed word is part of, names a sequence of, or misspells. A new class comes last.
function candidates(typed) {
  const folded = fold(typed);
  if (!folded) return classes();
  const meant = properLabel(typed);
  const place = (label) => fold(label).indexOf(folded);
  const parts = classes().filter((label) => place(label) >= 0).sort((a, b) => place(a) - place(b));
  const words = typed.toLowerCase().replace(/[^a-z0-9*+]+/g, " ").trim();
  const named = data.classes.filter((each) => each.words && new RegExp(`^(?:${each.words})$`).test(words)).map((each) => each.label);
  const misspelt = classes().filter((label) => folded.length > 3 && editDistance(fold(label), folded) <= (folded.length > 6 ? 2 : 1));
  const known = [...new Set([...(classes().includes(meant) ? [meant] : []), ...parts, ...named, ...misspelt])];
  return known.includes(meant) || !/^[\p{L}\p{N}]/u.test(meant) ? known : [...known, meant];
}

function pickClass(heading, start, take) {
  const input = byId("class-name");
  let labels = classes();
  let index = start === UNKNOWN ? -1 : labels.indexOf(start);

  function choose(label) {
    byId("picker").close();
    take(label);
  }
  function option(label, at) {
    const attributes = { id: `choice-${at}`, role: "option", "aria-selected": at === index };
    const face = classes().includes(label)
      ? [classIcon(label), el("b", {}, label), el("span", {}, BUILT_IN.get(label)?.meaning)]
      : `New class “${label}”`;
    return el("li", { ...attributes, onclick: singleClick(() => choose(label)) }, face);
  }
  function draw() {
    redraw(byId("choices"), labels.map(option));
    input.setAttribute("aria-activedescendant", `choice-${index}`);
    byId(`choice-${index}`)?.scrollIntoView({ block: "nearest" });
  }

  input.oninput = () => {
    labels = candidates(input.value);
    // A class that is only a guess at what was meant is offered, and is never taken by Enter alone.
    const [first] = labels;
    index = first && (first === properLabel(input.value) || fold(first).includes(fold(input.value))) ? 0 : -1;
    draw();
  };
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (labels.length === 0 || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (!step) return index >= 0 && choose(labels[index]);
    index = index < 0 ? (step < 0 ? labels.length - 1 : 0) : (index + step + labels.length) % labels.length;
    draw();
  };
  input.value = "";
  byId("picker-heading").textContent = heading;
  byId("picker").showModal();
  draw();
}
