// Choose a class. Typing narrows the list; Enter takes the highlighted one.

function candidates(typed) {
  if (!fold(typed)) return classes();
  const meant = properLabel(typed);
  const place = (label) => fold(label).indexOf(fold(typed));
  const alike = classes().filter((label) => label !== meant && place(label) >= 0);
  alike.sort((a, b) => place(a) - place(b));
  if (classes().includes(meant)) return [meant, ...alike];
  return /^[\p{L}\p{N}]/u.test(meant) ? [...alike, meant] : alike;
}

function pickClass(heading, start, take) {
  const input = byId("class-name");
  let labels = classes();
  let index = start === UNKNOWN ? 0 : Math.max(0, labels.indexOf(start));

  function choose(label) {
    byId("picker").close();
    take(label);
  }
  function option(label, at) {
    const attributes = { id: `choice-${at}`, role: "option", "aria-selected": at === index };
    const face = classes().includes(label)
      ? [classIcon(label), el("b", {}, label), el("span", {}, BUILT_IN.get(label)?.meaning)]
      : `New class “${label}”`;
    return el("li", { ...attributes, onclick: () => choose(label) }, face);
  }
  function draw() {
    redraw(byId("choices"), labels.map(option));
    input.setAttribute("aria-activedescendant", `choice-${index}`);
    byId(`choice-${index}`)?.scrollIntoView({ block: "nearest" });
  }

  input.oninput = () => {
    labels = candidates(input.value);
    index = 0;
    draw();
  };
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (labels.length === 0 || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (!step) return choose(labels[index]);
    index = (index + step + labels.length) % labels.length;
    draw();
  };
  input.value = "";
  byId("picker-heading").textContent = heading;
  byId("picker").showModal();
  draw();
}
