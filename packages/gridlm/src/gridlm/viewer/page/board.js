// Drawing the grid on one canvas, and the cursor, previews and walkers on another over it.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const GROUNDS = Object.fromEntries(["t", "b", "p", "h"].map((kind) => [kind, colour(kind)]));
const GLOWS = [null, "#3a2a20", "#74441c", colour("fresh")];  // from cold to just written
const INK = colour("ink"), WALKER = colour("walker"), CURSOR = "#4ab3e8";
const PREVIEWS = { bomb: "#e5484d70", write: GROUNDS.p, look: "#4ab3e840" };
// By the columns of a terminal that a cell's text takes: the width at which it reads easily, and its width ÷ height.
const SHAPES = { 1: [11, 0.65], 2: [18, 1] }, SHAPE_OF_A_WORD = [52, 2.6];
const TALLEST = 30, SMALLEST_TYPE = 4;

export class Board {
  constructor(room, grid, marks, columnsOfText) {
    this.room = room;
    this.pen = grid.getContext("2d", { alpha: false });
    this.marker = marks.getContext("2d");
    this.holdsWords = !SHAPES[columnsOfText];
    [this.easyWidth, this.shape] = SHAPES[columnsOfText] ?? SHAPE_OF_A_WORD;
  }

  // The whole grid fits its room unless it is zoomed in, and then the room scrolls.
  layOut({ rows, columns }, zoomed) {
    const { width: across, height: down } = this.room.getBoundingClientRect();
    const width = zoomed ? this.easyWidth * 1.2 : Math.min(across / columns, TALLEST * this.shape, (down / rows) * this.shape * 1.25);
    const height = zoomed ? width / this.shape : Math.min(down / rows, TALLEST, width / Math.min(this.shape, 1));
    const scale = devicePixelRatio, inWholePixels = (size) => Math.max(1, Math.floor(size * scale)) / scale;
    Object.assign(this, { rows, columns, width: inWholePixels(width), height: inWholePixels(height) });
    this.type = Math.min(this.height * 0.8, this.holdsWords ? Math.min(14, this.width / 3.2) : this.width * 1.3);
    for (const pen of [this.pen, this.marker]) {
      pen.canvas.width = Math.round(this.width * columns * scale);
      pen.canvas.height = Math.round(this.height * rows * scale);
      pen.canvas.style.width = `${this.width * columns}px`;
      pen.scale(scale, scale);
      Object.assign(pen, { font: `${this.type}px system-ui, sans-serif`, textAlign: "center", textBaseline: "middle" });
    }
    this.heat = new Array(rows * columns).fill(0);
    this.drawn = [];
    this.marked = "";
  }

  cellAt({ clientX, clientY }) {
    const { left, top } = this.pen.canvas.getBoundingClientRect();
    return this.within(Math.floor((clientY - top) / this.height), Math.floor((clientX - left) / this.width));
  }

  within(y, x) {
    return { y: Math.max(0, Math.min(this.rows - 1, y)), x: Math.max(0, Math.min(this.columns - 1, x)) };
  }

  scrollTo({ y, x }) {
    this.room.scrollTo(x * this.width - this.room.clientWidth / 2, y * this.height - this.room.clientHeight / 2);
  }

  box(site) {
    return [(site % this.columns) * this.width, Math.floor(site / this.columns) * this.height, this.width, this.height];
  }

  // Text reaches the canvas only through fillText, so it is never markup.
  paint(pen, site, ground, label) {
    const [x, y, width, height] = this.box(site);
    pen.fillStyle = ground;
    pen.fillRect(x, y, width, height);
    const text = label?.trim();
    if (!text) return;
    pen.fillStyle = INK;
    if (this.type >= SMALLEST_TYPE) pen.fillText(text, x + width / 2, y + height / 2, width - 2);
    else pen.fillRect(x + 1, y + height / 2, Math.min(width - 2, text.length), 1);  // too small to read: a dash
  }

  // Only the cells whose look has changed are drawn again. A new token glows, and brightest where it fills a blank.
  draw({ labels, kinds }, before) {
    labels.forEach((label, site) => {
      const kind = kinds[site], filled = before?.kinds[site] === "b" && kind !== "b";
      const fresh = filled ? 3 : before && before.labels[site] !== label ? 1 : 0;
      this.heat[site] = Math.max(fresh, this.heat[site] - 0.5, 0);
      const ground = ("th".includes(kind) && GLOWS[Math.ceil(this.heat[site])]) || GROUNDS[kind];
      if (this.drawn[site] === ground + label) return;
      this.drawn[site] = ground + label;
      this.paint(this.pen, site, ground, label);
    });
  }

  mark(tool, cursor, preview, walkers) {
    const now = JSON.stringify([tool, cursor, preview, walkers]);
    if (now === this.marked) return;
    this.marked = now;
    const pen = this.marker;
    pen.canvas.hidden = !cursor && !walkers.length;  // even a clear layer is blended into every frame
    pen.clearRect(0, 0, this.width * this.columns, this.height * this.rows);
    if (cursor) preview?.sites.forEach((site, i) => this.paint(pen, site, PREVIEWS[tool], preview.labels?.[i]));
    pen.lineWidth = 2;
    pen.strokeStyle = WALKER;
    for (const site of walkers) pen.strokeRect(...this.box(site));
    pen.strokeStyle = CURSOR;
    if (cursor) pen.strokeRect(...this.box(cursor.y * this.columns + cursor.x));
  }
}
