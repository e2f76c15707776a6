// The classes: what people type for them, and how they are drawn.

// Colour never carries a meaning alone: a class also has a shape.
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8a7bd1"];
const SHAPES = [
  "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  "m-3.6-3.6h7.2v7.2h-7.2z",
  "m0-4.6l4.6 8.2h-9.2z",
  "m0-5l5 5l-5 5l-5-5z",
  "m0 4.6l4.6-8.2h-9.2z",
];
const CROSS = "m-2.4-4.4l2.4 2.4l2.4-2.4l2 2l-2.4 2.4l2.4 2.4l-2 2l-2.4-2.4l-2.4 2.4l-2-2l2.4-2.4l-2.4-2.4z";
const BUILT_IN = new Map(data.classes.map((each) => [each.label, each]));

function classes() {
  const own = [...tally.label.keys()].filter((label) => !BUILT_IN.has(label)).sort(natural);
  return [...[...BUILT_IN.keys()].filter((label) => label !== UNKNOWN), ...own, UNKNOWN];
}

const fold = (text) =>
  text.normalize("NFKC").toLowerCase().replace(new RegExp(data.ignoredInSpellings, "g"), "");

// The class that typed text means, or else the text: what `scansift.classes.proper_label` gives.
function properLabel(typed) {
  const folded = fold(typed);
  return (
    classes().find((label) => fold(label) === folded) ??
    data.classes.find(({ spellings }) => new RegExp(`^(?:${spellings})$`).test(folded))?.label ??
    typed.trim().replace(/\s+/g, " ")
  );
}

function classStyle(label) {
  if (label === UNKNOWN) return { colour: "#8b93a1", shape: CROSS };
  const index = Math.max(0, classes().indexOf(label));
  return { colour: COLOURS[index % COLOURS.length], shape: SHAPES[index % SHAPES.length] };
}

function classIcon(label) {
  const { colour, shape } = classStyle(label);
  const path = svg("path", { d: `M6 6${shape}`, fill: colour });
  return svg("svg", { class: "icon", viewBox: "0 0 12 12", "aria-hidden": true }, path);
}
