// An opened scan: every slice and volume, alone or beside another.

const PLAIN_LOOK = { zoom: 1, level: 0, width: 0, x: 0, y: 0 };
const SLIDERS = ["slice", "volume", "zoom", "level", "width"];
const MOST_BESIDE = 40;
const viewer = { scan: null, panes: [], look: {}, others: [], turn: 0, reading: Promise.resolve() };

function facts(scan, details) {
  const known = Object.entries({
    Path: scan.path,
    Model: scan.closest && `${scan.closest}, ${percent(scan.confidence ?? 0)}`,
    "Headers say": scan.headerLabel,
    Agent: details.agent ?? (scan.label?.startsWith("T1w") && details.plane && "None is stated"),
    Score: scan.score != null && `${rounded(scan.score)}, threshold ${rounded(scan.threshold)}`,
    "Compared as": details.kind && details.kind + (details.reference ? ", of which it is a reference" : ""),
    Reference: details.nearest_reference,
    Quality: [["SNR", details.snr], ["blur", details.blur_mm, " mm"], ["motion", details.motion], ["coverage", details.coverage]]
      .filter(([, value]) => value).map(([name, value, unit = ""]) => `${name} ${rounded(value)}${unit}`).join(", "),
    Face: details.face,
    Head: details.same_head,
    Visit: visitOf(scan),
    Plane: details.plane,
    Matrix: details.shape?.join(" × "),
    Voxel: details.voxel_mm && `${details.voxel_mm.map(rounded).join(" × ")} mm`,
    Volumes: details.volumes > 1 && details.volumes,
    Scanner: details.scanner,
    Timings: details.timings,
    Files: details.files > 1 && details.files,
    "Copy of": scan.duplicateOf,
  }).filter(([, value]) => value);
  return known.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]);
}

const detailsOf = (scan) => source.details(scan).catch((error) => toast(error.message) ?? {});

// Resolves to the scan's pane, or to its stored pictures' with the reason why.
async function paneOf(scan, caption, first) {
  try {
    return new Pane(await source.stack(scan), caption);
  } catch (error) {
    const stack = await pictureStack([first, ...((await detailsOf(scan)).slices ?? [])]);
    return stack && Object.assign(new Pane(stack, caption), { trouble: error.message });
  }
}

// Another scan, or its stored picture where the page lacks the scan.
function counterpart(name, path, jpeg) {
  const scan = path && scans.find((each) => each.path === path);
  const open = async () => (scan ? paneOf(scan, name, jpeg) : new Pane(await pictureStack([jpeg]), name));
  return (scan || jpeg) && { name, open };
}

// What a scan can be set beside: a head that conflicts with it, its reference, and the rest of its visit.
function othersFor(scan, { other_path, other_picture, nearest_reference, reference_picture }) {
  const isMate = (each) =>
    each.subject === scan.subject && each.session === scan.session && each.site === scan.site && each.label && each !== scan;
  const mates = (scan.subject ? scans.filter(isMate) : []).slice(0, MOST_BESIDE).map((each) => {
    const name = `${labelOf(each)}: ${titleOf(each)}`;
    return { name, sameVisit: true, open: () => paneOf(each, name) };
  });
  const reference = counterpart(`Reference ${nearest_reference ?? ""}`, nearest_reference, reference_picture);
  return present([counterpart(other_path, other_path, other_picture), reference, mates]);
}

// The same place in the head where both scans share the scanner's frame, else the same share.
function matchingSlice(pane, slice, plane) {
  const other = pane.planeFor(plane.name);
  if (pane.sameVisit && plane.positions && other.positions && other.name === plane.name) {
    const gaps = other.positions.map((position) => Math.abs(position - plane.positions[slice]));
    return gaps.indexOf(Math.min(...gaps));
  }
  return Math.round((slice * (other.slices - 1)) / Math.max(1, plane.slices - 1));
}

function look(changes) {
  const [main, ...beside] = viewer.panes;
  if (!main) return;
  const now = Object.assign(viewer.look, changes);
  const plane = main.planeFor(now.plane);
  byId("slice").max = plane.slices - 1;
  byId("volume").max = main.stack.volumes - 1;
  for (const name of SLIDERS) {
    const slider = byId(name);
    slider.value = now[name] = clamp(now[name], Number(slider.min), Number(slider.max));
    slider.parentNode.hidden = slider.min === slider.max;
  }
  if (now.zoom === 1) now.x = now.y = 0;
  byId("plane").value = now.plane = plane.name;
  main.draw({ ...now });
  for (const pane of beside) pane.draw({ ...now, slice: matchingSlice(pane, now.slice, plane) });
}
const nudge = (name, step) => look({ [name]: viewer.look[name] + step });
const turnTo = (plane) => look({ plane, slice: viewer.panes[0].planeFor(plane).slices >> 1 });

async function setBeside(index) {
  const turn = ++viewer.turn;
  const other = viewer.others[index];
  const pane = await other?.open();
  if (turn !== viewer.turn || viewer.panes.length === 0) return;
  viewer.panes = present([viewer.panes[0], pane && Object.assign(pane, { sameVisit: other.sameVisit })]);
  byId("beside").value = index;
  redraw(byId("panes"), viewer.panes.map((each) => each.node));
  look({});
}

function firstLook({ stack, trouble }, scan, details) {
  const isFlagged = scan.flagged && details.worst_slice;
  const plane = (isFlagged && details.worst_plane) || stack.plane;
  const middle = (stack.planes[plane] ?? stack.planes[stack.plane]).slices >> 1;
  const worst = trouble ? 0 : details.worst_slice - 1;
  return { ...PLAIN_LOOK, plane, slice: isFlagged ? worst : middle, volume: (details.worst_volume ?? 1) - 1 };
}

async function openViewer(scan) {
  const turn = ++viewer.turn;
  Object.assign(viewer, { scan, panes: [], others: [] });
  select(scan);
  byId("title").textContent = titleOf(scan);
  byId("sides").textContent = "";
  byId("trouble").textContent = "";
  delete byId("viewer").dataset.drawn;
  drawDecision(byId("viewer"), scan);
  redraw(byId("facts"), facts(scan, {}));
  redraw(byId("panes"), el("p", {}, scan.label ? "Reading…" : "No picture"));
  if (!byId("viewer").open) {
    byId("viewer").showModal();
    byId("viewer").focus();
    toast(null);
  }

  const details = await detailsOf(scan);
  // One at a time, so that the scans that were only passed on the way here are never read.
  const read = () => turn === viewer.turn && scan.label && paneOf(scan, titleOf(scan), scan.flagged && details.picture);
  const pane = await (viewer.reading = viewer.reading.then(read, read));
  if (turn !== viewer.turn) return;
  redraw(byId("facts"), facts(scan, details));
  byId("sides").textContent = details.plane ? "The patient’s right, or front, is on the left." : "The scan does not say which side is which.";
  byId("tools").hidden = !pane;
  if (!pane) return redraw(byId("panes"), el("p", {}, "No picture"));
  Object.assign(viewer, { panes: [pane], look: firstLook(pane, scan, details), others: othersFor(scan, details) });
  byId("trouble").textContent = pane.trouble ?? "";
  drawMenu("plane", Object.keys(pane.stack.planes).map((name) => new Option(name)));
  drawMenu("beside", [new Option("nothing", -1), ...viewer.others.map(({ name }, index) => new Option(name, index))]);
  await setBeside(-1);
  if ((scan.flagged || details.other_path) && viewer.others[0] && !viewer.others[0].sameVisit) await setBeside(0);
}

function drawMenu(id, options) {
  redraw(byId(id), options);
  byId(id).parentNode.hidden = options.length < 2;
}

function nextInMenu(id) {
  const menu = byId(id);
  menu.selectedIndex = (menu.selectedIndex + 1) % menu.length;
  if (viewer.panes.length > 0) menu.onchange();
}

// Dragging pans a zoomed picture, and otherwise goes through the slices.
function drag(start) {
  if (viewer.panes.length === 0) return;
  const from = { ...viewer.look };
  const area = byId("panes");
  const slicesPerPx = (Number(byId("slice").max) + 1) / area.clientHeight;
  area.setPointerCapture(start.pointerId);
  area.onlostpointercapture = () => (area.onpointermove = null);
  area.onpointermove = (event) => {
    const [right, down] = [event.clientX - start.clientX, event.clientY - start.clientY];
    if (from.zoom > 1) look({ x: from.x + right, y: from.y + down });
    else look({ slice: from.slice - Math.round(down * slicesPerPx) });
  };
}

function wheel(event) {
  event.preventDefault();
  const step = -Math.sign(event.deltaY || event.deltaX);
  if (event.ctrlKey) nudge("zoom", step / 4);
  else nudge(event.shiftKey ? "volume" : "slice", step);
}

for (const name of SLIDERS) byId(name).oninput = () => look({ [name]: byId(name).valueAsNumber });
byId("plane").onchange = () => turnTo(byId("plane").value);
byId("beside").onchange = () => setBeside(Number(byId("beside").value));
byId("reset").onclick = () => look(PLAIN_LOOK);
byId("panes").onpointerdown = drag;
byId("panes").addEventListener("wheel", wheel, { passive: false });
byId("earlier").onclick = () => move(-1);
byId("later").onclick = () => move(1);
byId("close").onclick = () => byId("viewer").close();
byId("viewer").onclose = () => {
  if (byId("viewer").open) return; // It was opened again before the event came.
  byId("main").append(byId("toast"));
  focusCurrent();
};
