// The Scans view: a card for each.

const SIGNS = { flagged: "!", unknown: "?", review: "!", error: "✕", bad: "✕", unlisted: "–", decided: "✓", ok: "✓", skipped: "–" };
const sign = (state) => el("i", { class: `sign ${state}`, "aria-hidden": true }, SIGNS[state]);
const percent = (share) => `${Math.min(99, Math.round(100 * share))}%`;
const picture = (jpeg, alt) => el("img", { src: `data:image/jpeg;base64,${jpeg}`, alt });
const captioned = (jpeg, caption) =>
  jpeg && el("figure", {}, picture(jpeg, caption), el("figcaption", {}, el("bdi", {}, caption)));

function previews(scan, details) {
  const { slices = [], picture: worst, worst_slice, reference_picture, nearest_reference } = details;
  if (worst && (scan.flagged || slices.length === 0)) {
    return [
      captioned(worst, worst_slice ? `Slice ${worst_slice}` : "Worst slice"),
      captioned(reference_picture, `Reference ${nearest_reference ?? ""}`),
    ];
  }
  if (slices.length === 0) return el("p", {}, "No picture");
  if (details.other_picture) {
    return [captioned(slices[slices.length >> 1], "This scan"), captioned(details.other_picture, details.other_path)];
  }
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

function measure(scan) {
  if (labelOf(scan) !== scan.label) return `was ${scan.label}`;
  if (scan.chosen || !scan.confidence) return null;
  return percent(scan.confidence) + (scan.label === UNKNOWN ? ` ${scan.closest}` : "");
}

function controls(scan) {
  if (!scan.label) return [];
  const toggle = (name, text, pressed, title, onclick) =>
    el("button", { name, class: name, "aria-pressed": pressed, title, onclick }, text);
  const picker = { name: "class", class: "label", title: "Change the class (L)", onclick: () => setClass(scan) };
  return [
    el("button", picker, classIcon(labelOf(scan)), el("span", {}, labelOf(scan))),
    el("span", { class: "measure" }, measure(scan)),
    el("span", { class: "verdicts" },
      toggle("confirm", "Confirm", Boolean(scan.chosen), "The class is right (C)", () => toggleConfirmed(scan)),
      toggle("good", "Good", scan.good === true, "Its quality is good (G)", () => toggleGood(scan, true)),
      toggle("bad", "Bad", scan.good === false, "Its quality is bad (B)", () => toggleGood(scan, false)),
    ),
  ];
}

function badges(scan) {
  const state = stateOf(scan);
  const deed = !scan.chosen ? "good" : scan.chosen === scan.label ? "confirmed" : "corrected";
  return [
    scan.duplicateOf && el("span", { class: "badge plain" }, "copy"),
    scan.screened && scan.flagged === null && el("span", { class: "badge plain" }, "not screened"),
    el("span", { class: `badge ${state}` }, sign(state), state === "decided" ? deed : state),
  ];
}

function showProtocol(scan) {
  byId("viewer").close();
  const name = `${titleOf(scan)}: one protocol, ${scan.label}`;
  show({ ...NO_FILTERS, group: { name, protocol: protocolOf(scan) } });
}

const othersInDoubt = (scan) => (tally.protocols.get(protocolOf(scan)) ?? 0) - classInDoubt(scan);

function protocolLink(scan) {
  const others = othersInDoubt(scan);
  const attributes = { name: "protocol", class: "link", title: "Show them together (A)", onclick: () => showProtocol(scan) };
  return others > 0 && !view.group?.protocol && el("button", attributes, `${number(others)} more of this protocol to look at`);
}

function variantLine(scan) {
  const variants = variantsOf(scan);
  return variants.length > 0 && el("p", { class: "variants" }, `Variant: ${variants.join(", ")}`);
}

// Only these parts of a card, or of the viewer, change with a decision.
function drawDecision(node, scan) {
  const state = String([scan.key, stateOf(scan), labelOf(scan), scan.chosen, scan.good, othersInDoubt(scan)]);
  if (node.dataset.drawn === state) return;
  node.dataset.drawn = state;
  redraw(node.querySelector(".badges"), badges(scan));
  redraw(node.querySelector(".alike"), variantLine(scan), protocolLink(scan));
  redraw(node.querySelector(".controls"), controls(scan));
}

function card(scan) {
  const attributes = { class: "card", tabindex: -1, "data-key": scan.key, "aria-label": scan.path };
  const node = el("article", attributes,
    strip(scan),
    el("div", { class: "text" },
      el("div", { class: "heading" }, el("h3", { title: titleOf(scan) }, titleOf(scan)), el("div", { class: "badges" })),
      el("p", { class: "path", title: scan.path }, el("bdi", {}, scan.path)),
      scan.reason && el("p", { class: "reason" }, scan.reason),
      el("div", { class: "alike" }),
    ),
    el("div", { class: "controls" }),
  );
  for (const type of ["focusin", "pointerdown"]) node.addEventListener(type, () => select(scan));
  drawDecision(node, scan);
  return node;
}

const SECTIONS = { error: "Cannot be read", bad: "Decided", unlisted: "Not in the table of subjects", decided: "Decided", ok: "No doubts", skipped: "Not scans" };

// Sections go by rank, so that a scan stays in its place while it is being decided.
function scansView() {
  const sectionOf = (scan) => (view.order === "worst" ? SECTIONS[STATES[scan.rank]] ?? "To look at" : "Scans");
  return [
    !isFiltered() && view.page === 0 && scoreChart(),
    [...grouped(paged(shown), sectionOf)].map(([name, members]) =>
      el("section", {}, el("h2", {}, name), el("div", { class: "cards" }, members.map(card))),
    ),
    shown.length === 0 && note("Nothing matches."),
  ];
}
