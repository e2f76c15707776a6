// The Scans view: a card for each.

// The sign and the colour of each state, screening and export state.
const SIGNS = {
  flagged: ["!", "flagged"], unknown: ["?", "unknown"], review: ["!", "review"], error: ["✕", "error"], bad: ["✕", "bad"],
  unlisted: ["–", "plain"], decided: ["✓", "decided"], ok: ["✓", "ok"], skipped: ["–", "plain"], [BLOCKING]: ["!", "error"],
  passed: ["✓", "ok"], "not judged": ["?", "plain"], "not screened": ["–", "plain"],
  "will be exported": ["✓", "ok"], waiting: ["!", "review"], "passed over": ["–", "plain"], "left out": ["✕", "plain"],
  "not found": ["?", "error"],
};
const NEEDS = {
  class: "its class confirmed", good: "a mark of Good or Bad", subject: "its subject mended, or a mark of Bad",
  faulty_geometry: "its files mended, or a mark of Bad",
};
const sign = (name) => el("i", { class: `sign ${SIGNS[name][1]}`, "aria-hidden": true }, SIGNS[name][0]);
const percent = (share) => `${Math.min(99, Math.round(100 * share))}%`;
const picture = (jpeg, alt) => el("img", { src: `data:image/jpeg;base64,${jpeg}`, alt });
const captioned = (jpeg, caption) =>
  jpeg && el("figure", {}, picture(jpeg, caption), el("figcaption", {}, el("bdi", {}, caption)));

// The scan's own picture always comes first, and a fault's has a plain slice beside it.
function previews(scan, details) {
  const { slices = [], picture: worst, fault, reference_picture, other_picture, other_path } = details;
  const middle = slices[slices.length >> 1];
  if (other_picture && middle) return [captioned(middle, "This scan"), captioned(other_picture, other_path)];
  if (worst && (scan.flagged || !middle)) {
    const beside = reference_picture ? captioned(reference_picture, "A good scan") : captioned(middle, "Its middle slice");
    return [captioned(worst, fault ? `This scan: ${fault}` : "This scan"), beside];
  }
  if (!middle) return el("p", {}, "No picture");
  const picks = new Set([0, slices.length >> 1, slices.length - 1]);
  return [...picks].map((index) => picture(slices[index], `Slice ${index + 1}`));
}

function strip(scan) {
  if (!scan.label) return el("div", { class: "strip empty" }, el("p", {}, "No picture"));
  const node = el("div", { class: "strip", title: "Open the scan", onclick: () => openViewer(scan) });
  source.details(scan).then(
    (details) => redraw(node, previews(scan, details)),
    (error) => redraw(node, el("p", {}, error.message)),
  );
  return node;
}

// A lesson may have changed the model's label since a person chose theirs.
const formerLabel = (scan) => (scan.chosen && scan.formerGuess) || scan.label;

function measure(scan) {
  if (labelOf(scan) !== formerLabel(scan)) return `was ${formerLabel(scan)}`;
  if (scan.chosen || !scan.confidence) return null;
  return percent(scan.confidence) + (scan.label === UNKNOWN ? ` ${scan.closest}` : "");
}

// After a click the keys belong to the card again, so that Enter opens it and presses nothing.
function decisionButton(name, text, isPressed, title, act) {
  const onclick = (event) => {
    if (event.detail > 0) event.target.closest("[tabindex]").focus({ preventScroll: true });
    singleClick(act)(event);
  };
  return el("button", { name, class: name, "aria-pressed": isPressed, title, onclick }, text);
}

function controls(scan) {
  if (!scan.label) return [];
  const picker = { name: "class", class: "label", title: "Change the class (L)", onclick: singleClick(() => setClass(scan)) };
  return [
    el("button", picker, classIcon(labelOf(scan)), el("span", {}, labelOf(scan))),
    el("span", { class: "measure" }, measure(scan)),
    el("span", { class: "verdicts" },
      decisionButton("confirm", "Confirm", Boolean(scan.chosen), "The class is right (C)", () => confirmClass(scan)),
      decisionButton("good", "Good", scan.good === true, "It is sound, and is this person’s (G)", () => mark(scan, true)),
      decisionButton("bad", "Bad", scan.good === false, "It is not to be used (B)", () => mark(scan, false)),
    ),
  ];
}

function badges(scan) {
  const state = stateOf(scan);
  const deed = !scan.chosen ? "good" : scan.chosen === formerLabel(scan) ? "confirmed" : "corrected";
  return [
    scan.duplicateOf && el("span", { class: "badge plain" }, "copy"),
    el("span", { class: `badge ${state}` }, sign(state), state === "decided" ? deed : state),
  ];
}

// What stands between a scan and an export.
function whyNotExported(scan) {
  const [gravest, ...others] = obstaclesOf(scan);
  if (!gravest) return scan.passedOver ?? "An export keeps any copy that it has of it, and can make no other.";
  if (!isToDo(scan)) return gravest[1];
  const needs = new Set([gravest, ...others].map(([code, , , liftedBy]) => NEEDS[liftedBy[0] ?? code] ?? NEEDS.subject));
  return `It needs ${[...needs].join("; and ")}.`;
}

function stateLines(scan) {
  if (!scan.label) return [];
  const [screening, exportState] = [screeningOf(scan), exportStateOf(scan)];
  const clearing = isDecided(scan) && decisionButton("link", "Clear", null, "Clear its decisions (U)", () => clear(scan));
  return [
    el("p", { class: "state-line" }, [screening, exportState].map((each) => el("span", {}, sign(each), each)), clearing),
    exportState !== "will be exported" && el("p", { class: "needs note" }, whyNotExported(scan)),
  ];
}

function showProtocol(scan) {
  byId("viewer").close();
  const name = `${titleOf(scan)}: ${scan.label}, acquired alike`;
  show({ ...NO_FILTERS, group: { name, protocol: protocolOf(scan) } });
}

const othersInDoubt = (scan) => (tally.protocols.get(protocolOf(scan)) ?? 0) - classInDoubt(scan);

function protocolLink(scan) {
  const others = othersInDoubt(scan);
  const attributes = { name: "protocol", class: "link", title: "Show them together (A)", onclick: () => showProtocol(scan) };
  return others > 0 && !view.group?.protocol && el("button", attributes, `${number(others)} more like it to look at`);
}

function variantLine(scan) {
  const variants = variantsOf(scan);
  return variants.length > 0 && el("p", { class: "variants" }, `Variant: ${variants.join(", ")}`);
}

// Only these parts of a card, or of the viewer, change with a decision.
function drawDecision(node, scan) {
  const state = String([scan.key, stateOf(scan), scan.label, scan.chosen, scan.good, scan.reason, scan.passedOver, screeningOf(scan), othersInDoubt(scan)]);
  if (node.dataset.drawn === state) return;
  node.dataset.drawn = state;
  redraw(node.querySelector(".badges"), badges(scan));
  const isSettled = scan.reason && isDecided(scan) && !isToDo(scan);
  node.querySelector(".reason").textContent = (isSettled ? "Before the decision: " : "") + (scan.reason ?? "");
  node.querySelector(".reason").classList.toggle("note", Boolean(isSettled));
  redraw(node.querySelector(".alike"), variantLine(scan), protocolLink(scan));
  redraw(node.querySelector(".states"), stateLines(scan));
  redraw(node.querySelector(".controls"), controls(scan));
}

function card(scan) {
  const attributes = { class: "card", tabindex: -1, "data-key": scan.key, "aria-label": scan.path };
  const node = el("article", attributes,
    strip(scan),
    el("div", { class: "text" },
      el("div", { class: "heading" }, el("h3", { title: titleOf(scan) }, titleOf(scan)), el("div", { class: "badges" })),
      el("p", { class: "path", title: scan.path }, el("bdi", {}, scan.path)),
      el("p", { class: "reason" }),
      el("div", { class: "alike" }),
      el("div", { class: "states" }),
    ),
    el("div", { class: "controls" }),
  );
  for (const type of ["focusin", "pointerdown"]) node.addEventListener(type, () => select(scan));
  drawDecision(node, scan);
  return node;
}

// Sections go by rank, so that a scan stays in its place while it is being decided.
function scansView() {
  const sectionOf = (scan) => (view.order === "worst" ? SECTIONS[scan.rank] : "Scans");
  return [
    !isFiltered() && view.page === 0 && scoreChart(),
    [...grouped(paged(shown), sectionOf)].map(([name, members]) =>
      el("section", {}, el("h2", {}, name), el("div", { class: "cards" }, members.map(card))),
    ),
    shown.length === 0 && note("Nothing matches."),
  ];
}
