// Grid text only ever reaches the page through fillText and textContent, so it is never markup.
const $ = (id) => document.getElementById(id);
// Each frame takes the browser's time from the grid, so frames are quicker only under the pointer.
const FRAME_MS = 160, HOVER_MS = 100, RATE_MS = 500, FULL_SPEED = 1000;
const GROUNDS = ["#181b22", "#3a2a20", "#74441c", "#c46816"], CRATER = "#06070a", PINNED = "#17455e";

const model = await (await fetch("model")).json();
const blank = model.blank;
const pen = $("grid").getContext("2d", { alpha: false }), marker = $("marks").getContext("2d");
const socket = new WebSocket(`ws://${location.host}/grid`), waiting = [];
let state = null, cell = null, heat = [], drawn = [], marked = "";
let pointer = { y: 0, x: 0 }, hovering = false, reads = [];

function ask(type, fields = {}) {
  if (socket.readyState !== WebSocket.OPEN) return new Promise(() => {});
  socket.send(JSON.stringify({ type, ...fields }));
  return new Promise((answered) => waiting.push(answered));
}

function layOut(size) {
  const room = document.querySelector("main"), scale = devicePixelRatio;
  const [narrowest, shape] = { 1: [9, 0.65], 2: [16, 1] }[model.columns] ?? [34, 2.4];
  const height = Math.max(14, Math.min(30, Math.floor(room.clientHeight / size)));
  const width = Math.max(narrowest, Math.floor(Math.min(room.clientWidth / size, height * shape)));
  cell = { width, height };
  for (const { canvas } of [pen, marker]) {
    Object.assign(canvas, { width: width * size * scale, height: height * size * scale });
    canvas.style.width = `${width * size}px`;
    canvas.getContext("2d").scale(scale, scale);
  }
  const points = model.columns > 2 ? Math.min(13, height - 3, width / 3.4) : Math.min(height - 3, width * 1.3);
  Object.assign(pen, { font: `${points}px system-ui, sans-serif`, textAlign: "center", textBaseline: "middle" });
  [heat, drawn, marked] = [new Array(size * size).fill(0), [], ""];
}

const box = (site) => [(site % state.size) * cell.width, Math.floor(site / state.size) * cell.height, cell.width, cell.height];

// Only cells whose look has changed are drawn again.
function draw(before) {
  const pinned = new Set(state.pinned);
  state.cells.forEach((token, site) => {
    const fresh = before && before[site] !== token ? (before[site] === blank ? 3 : 1) : 0;
    heat[site] = Math.max(fresh, heat[site] - 0.5, 0);
    const ground = token === blank ? CRATER : pinned.has(site) ? PINNED : GROUNDS[Math.ceil(heat[site])];
    if (drawn[site] === ground + state.labels[site]) return;
    drawn[site] = ground + state.labels[site];
    const [x, y, width, height] = box(site);
    pen.fillStyle = ground;
    pen.fillRect(x, y, width, height);
    pen.fillStyle = "#e2e6ec";
    pen.fillText(state.labels[site].trim(), x + width / 2, y + height / 2 + 1, width - 2);
  });
  mark();
}

function mark() {
  const here = hovering ? [pointer.y * state.size + pointer.x] : [];
  const now = JSON.stringify([here, hovering && reads, state.walkers]);
  if (now === marked) return;
  marked = now;
  marker.canvas.hidden = !hovering && !state.walkers.length;  // even a clear layer is blended into every frame
  marker.clearRect(0, 0, cell.width * state.size, cell.height * state.size);
  marker.fillStyle = "#4ab3e830";
  if (hovering) for (const site of reads) marker.fillRect(...box(site));
  marker.lineWidth = 2;
  for (const [sites, colour] of [[here, "#4ab3e8"], [state.walkers, "#5fe0a8"]]) {
    marker.strokeStyle = colour;
    for (const site of sites) marker.strokeRect(...box(site));
  }
}

function showLook({ labels, chances }) {
  $("likely").replaceChildren(...labels.map((text, i) => {
    const item = document.createElement("li"), chance = `${Math.round(100 * chances[i])}%`;
    item.textContent = `${text.trim() || "␣"}  ${chance}`;
    item.style.setProperty("--chance", chance);
    return item;
  }));
  const row = state.cells.map((token, site) => (token === blank ? " ·" : state.labels[site])).slice(pointer.y * state.size, (pointer.y + 1) * state.size);
  $("row").textContent = row.join("");
}

const speed = () => (+$("speed").value < 1 ? 10 ** $("speed").value : FULL_SPEED);

function label() {
  const shown = { speed: speed() < FULL_SPEED ? speed().toPrecision(2) : "full" };
  for (const output of document.querySelectorAll("output")) output.value = shown[output.htmlFor] ?? $(output.htmlFor).value;
}

function complain(text, milliseconds) {
  $("problem").textContent = text;
  if (milliseconds) setTimeout(() => $("problem").textContent === text && complain(""), milliseconds);
}

// Writing even the same text lays the page out again, on the cores that the grid needs.
function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

socket.onmessage = ({ data }) => {
  const answer = JSON.parse(data);
  waiting.shift()(answer);
  if (answer.error) return complain(answer.error, 5000);
  const before = state?.size === answer.size ? state.cells : null;
  if (!state) {
    [$("temperature").value, $("speed").value] = [answer.temperature, Math.log10(answer.speed)];
    Object.assign($("size"), { min: model.smallest, max: model.largest, value: answer.size });
    label();
  }
  state = answer;
  if (!before) layOut(state.size);
  if (answer.look) { reads = answer.look.reads; showLook(answer.look); }
  draw(before);
  write("time", state.time.toFixed(1));
  write("pause", state.paused ? "Play" : "Pause");
};
setInterval(() => state && write("rate", Math.round(state.rate).toLocaleString("en")), RATE_MS);
socket.onclose = () => complain("The server has stopped. Start gridlm-play again and reload this page.");
socket.onopen = async () => {
  for (;;) {
    if (!document.hidden) await (hovering ? ask("look", pointer) : ask("frame"));
    await new Promise((go) => setTimeout(go, hovering ? HOVER_MS : FRAME_MS));
  }
};

function point(event) {
  if (!state) return;
  const within = (at, step) => Math.max(0, Math.min(state.size - 1, Math.floor(at / step)));
  const at = { y: within(event.offsetY, cell.height), x: within(event.offsetX, cell.width) };
  const moved = (at.y !== pointer.y || at.x !== pointer.x) && waiting.length < 3;
  [pointer, hovering] = [at, true];
  if (event.buttons & 1 && (moved || event.type === "pointerdown")) ask("bomb", { ...at, radius: +$("radius").value });
}

function save(name, blob) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10000);
}

const tune = (paused) => ask("tune", { paused, speed: speed(), temperature: +$("temperature").value });
const submitted = (action) => (event) => { event.preventDefault(); action(); };

$("stage").onpointerdown = $("stage").onpointermove = point;
$("stage").onpointerleave = () => { hovering = false; };
$("pause").onclick = () => tune(!state.paused);
$("step").onclick = () => { tune(true); ask("step"); };
$("speed").oninput = $("temperature").oninput = () => tune(state.paused);
$("reset").onsubmit = submitted(() => ask("reset", { size: +$("size").value, seed: +$("seed").value }));
$("plant").onsubmit = submitted(async () => {
  const answer = await ask("plant", { ...pointer, text: $("text").value, pin: $("pin").checked });
  if (!answer.error) $("text").value = "";
});
$("save-text").onclick = async () => save("grid.txt", new Blob([(await ask("text")).text + "\n"]));
$("save-png").onclick = () => $("grid").toBlob((blob) => save("grid.png", blob));
document.oninput = label;
document.onkeydown = ({ key, ctrlKey, metaKey, target }) => {
  if (key.length === 1 && !ctrlKey && !metaKey && (hovering || target === document.body)) $("text").focus();
};
onresize = () => { if (state) { layOut(state.size); draw(); } };
