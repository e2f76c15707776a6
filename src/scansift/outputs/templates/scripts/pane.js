// One scan in the viewer, drawn from a stack.
//
// A stack is {plane, planes, volumes, black, white, read}. Each of `planes` gives {slices, rows,
// columns, aspect, positions}, and read(plane, slice, volume) resolves to a slice's values.

async function decoded(jpeg) {
  const image = picture(jpeg, "");
  await image.decode();
  const { naturalWidth: columns, naturalHeight: rows } = image;
  const context = el("canvas", { width: columns, height: rows }).getContext("2d");
  context.drawImage(image, 0, 0);
  const rgba = context.getImageData(0, 0, columns, rows).data;
  return { rows, columns, values: rgba.filter((_, index) => index % 4 === 0) };
}

// Stored pictures stand in for a scan whose own file is out of reach.
async function pictureStack(jpegs) {
  const pictures = await Promise.all(jpegs.filter(Boolean).map(decoded));
  if (pictures.length === 0) return null;
  const read = async (plane, slice) => pictures[slice].values;
  const planes = { stored: { slices: pictures.length, aspect: 1, pictures } };
  return { plane: "stored", planes, volumes: 1, black: 0, white: 255, read };
}

class Pane {
  constructor(stack, caption) {
    this.stack = stack;
    this.canvas = el("canvas", { role: "img", "aria-label": caption });
    this.readout = el("span", { class: "readout" });
    this.node = el("figure", { class: "pane" }, this.canvas, el("figcaption", {}, el("bdi", {}, caption)), this.readout);
    this.drawing = Promise.resolve();
  }

  planeFor(wanted) {
    const name = wanted in this.stack.planes ? wanted : this.stack.plane;
    return { name, ...this.stack.planes[name] };
  }

  // A fast scroll asks for more slices than can be read, so only the latest is.
  draw(look) {
    this.latest = look;
    this.drawing = this.drawing
      .then(() => look === this.latest && this.paint(look))
      .catch((error) => (this.readout.textContent = error.message));
  }

  async paint({ plane: wanted, slice, volume, level, width, zoom, x, y }) {
    const plane = this.planeFor(wanted);
    const { rows, columns } = plane.pictures?.[slice] ?? plane;
    const place = [plane.name, slice, Math.min(volume, this.stack.volumes - 1)];
    if (String(place) !== String(this.place)) {
      this.values = await this.stack.read(...place);
      this.place = place;
    }
    const span = this.stack.white - this.stack.black;
    const range = span * 2 ** width;
    const black = this.stack.black + span * (0.5 + level) - range / 2;
    const image = new ImageData(columns, rows);
    this.values.forEach((value, index) => {
      image.data.fill((255 * (value - black)) / range, 4 * index, 4 * index + 3)[4 * index + 3] = 255;
    });
    Object.assign(this.canvas, { width: columns, height: rows }).getContext("2d").putImageData(image, 0, 0);
    this.canvas.style.setProperty("--aspect", plane.aspect * (plane.pictures ? columns / rows : 1));
    this.canvas.style.transform = `translate(${x}px, ${y}px) scale(${zoom})`;
    this.readout.textContent = present([
      `${plane.pictures ? "Picture" : "Slice"} ${slice + 1} of ${plane.slices}`,
      this.stack.volumes > 1 && `volume ${place[2] + 1} of ${this.stack.volumes}`,
      !plane.pictures && `window ${rounded(black)} to ${rounded(black + range)}`,
    ]).join(", ");
  }
}
