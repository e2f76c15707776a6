// The distribution of screening scores, on a logarithmic axis.

const BINS = 40;

// Each score is a multiple of its own threshold. Bin n ends at n steps, so that the threshold is an
// edge and no bar mixes flagged scans with others.
function binned(scored) {
  const logs = scored.map((scan) => Math.log(clamp(scan.score / scan.threshold, 1e-2, 1e4)));
  const low = logs.reduce((a, b) => Math.min(a, b), -0.2);
  const step = (logs.reduce((a, b) => Math.max(a, b), 0.2) - low) / (BINS - 2);
  return { step, first: Math.ceil(low / step) - 1, bins: grouped(logs, (log) => Math.ceil(log / step)) };
}

function scoreChart() {
  const scored = scans.filter((scan) => scan.score != null && scan.threshold > 0);
  if (scored.length === 0) return null;
  const { step, first, bins } = binned(scored);
  const x = (edge) => `${(100 * (edge - first)) / BINS}%`;
  const most = Math.max(...[...bins.values()].map((members) => members.length));
  const bars = [...bins].map(([bin, { length }]) => {
    // Square roots keep a lone outlier visible beside a bar of thousands.
    const height = 60 * Math.max(Math.sqrt(length / most), 0.05);
    return [
      svg("rect", { class: bin > 0 ? "flagged" : "ok", x: x(bin - 0.95), width: `${90 / BINS}%`, y: 80 - height, height }),
      svg("text", { class: "count", x: x(bin - 0.5), y: 76 - height }, length),
    ];
  });
  const ticks = [2, 8, 14, 20, 26, 32, 38].map((offset) => first + offset);
  return el("figure", { id: "scores" },
    el("figcaption", {}, el("b", {}, "Screening scores"), el("span", {}, "as multiples of the threshold. Scans to the right of the line are flagged.")),
    svg("svg", { height: 100, "text-anchor": "middle", role: "img", "aria-label": "The distribution of scores" },
      bars,
      ticks.map((edge) => svg("text", { x: x(edge), y: 96 }, `${Number(Math.exp(edge * step).toPrecision(2))}×`)),
      svg("line", { x1: 0, x2: "100%", y1: 80, y2: 80 }),
      svg("line", { class: "threshold", x1: x(0), x2: x(0), y1: 0, y2: 84 }),
    ),
  );
}
