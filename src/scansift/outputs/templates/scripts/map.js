// The Map view: the embedding laid flat. A class is one SVG path, so 10,000 scans draw as fast as ten.

const MAP = { margin: 44, reach: 24, above: 110 };

function median(values) {
  return values.sort((a, b) => a - b)[values.length >> 1];
}

// Names go above their clusters, the largest first, or else below. A name with no room is left out.
function classNames(clusters) {
  const placed = [];
  return [...clusters]
    .filter(([label]) => label !== UNKNOWN)
    .sort((a, b) => b[1].length - a[1].length)
    .map(([label, points]) => {
      const [midX, midY] = ["x", "y"].map((axis) => median(points.map((point) => point[axis])));
      const gap = (point) => Math.hypot(point.x - midX, point.y - midY);
      const central = points.reduce((a, b) => (gap(a) < gap(b) ? a : b));
      const x = central.x;
      const isFree = (y) => !placed.some((at) => Math.abs(at.x - x) < 64 && Math.abs(at.y - y) < 16);
      const y = [central.y - 16, central.y + 22].find(isFree);
      if (y === undefined) return null;
      placed.push({ x, y });
      return svg("text", { x, y }, label);
    });
}

function drawTip(tip, point, width, height) {
  tip.hidden = !point;
  if (!point) return;
  const { scan, x, y } = point;
  redraw(tip, strip(scan), el("p", {}, el("b", {}, labelOf(scan)), " ", scan.path));
  const aside = (flip) => (flip ? "calc(-100% - 10px)" : "10px");
  Object.assign(tip.style, { left: `${x}px`, top: `${y}px`, translate: `${aside(x > width / 2)} ${aside(y > height / 2)}` });
}

async function mapView() {
  const places = await source.points();
  const width = byId("view").clientWidth - 2;
  const height = Math.max(320, byId("stage").clientHeight - MAP.above);
  const scaled = (share, length) => Math.round(MAP.margin + share * (length - 2 * MAP.margin));
  const points = paged(shown, scans.length)
    .filter((scan) => scan.key in places)
    .map((scan) => ({ scan, x: scaled(places[scan.key][0], width), y: scaled(places[scan.key][1], height) }));
  const clusters = grouped(points, (point) => labelOf(point.scan));
  const paths = [...clusters].map(([label, members]) => {
    const { colour, shape } = classStyle(label);
    const d = members.map(({ x, y }) => `M${x} ${y}${shape}`).join("");
    return svg("path", { d, fill: colour, "data-label": label });
  });

  function pointAt(event) {
    const box = event.currentTarget.getBoundingClientRect();
    const gap = ({ x, y }) => Math.hypot(box.left + x - event.clientX, box.top + y - event.clientY);
    return points.filter((each) => gap(each) < MAP.reach).sort((a, b) => gap(a) - gap(b))[0];
  }
  const tip = el("div", { class: "tip", hidden: "" });
  let pointed;
  function onpointermove(event) {
    const point = event.pointerType === "touch" ? undefined : pointAt(event);
    if (point !== pointed) drawTip(tip, (pointed = point), width, height);
  }
  function onclick(event) {
    const point = pointAt(event);
    if (point) openViewer(point.scan);
  }

  const attributes = { width, height, role: "img", "aria-label": "Map of the embedding", onpointermove, onclick };
  const all = shown.filter((scan) => scan.label).length;
  return [
    el("h2", {}, "Map", el("span", {}, points.length < all && `${number(points.length)} of `, counted(all, "scan"))),
    note("Scans that look alike lie together, so look at those far from their class. Choose one to open it."),
    el("div", { class: "map" }, svg("svg", attributes, paths, classNames(clusters)), tip),
  ];
}
