// The page: it shows the server's state, and turns what the user does into messages.
// The grid's text reaches the page only through textContent, so it is never markup.
import { Board } from "./board.js";
import { connect } from "./link.js";

const $ = (id) => document.getElementById(id);
// Each frame takes the browser's time from the grid, so frames are quicker only under the pointer.
const FRAME_MS = 160, POINTING_MS = 100, PROSE_MS = 500, FULL_SPEED = 1000;
const POLLS = ["frame", "aim", "draft", "look"];
const DOING = { growing: "Running.", healing: "Healing…", healed: "Healed.", held: "Held still: bomb it.", paused: "Paused." };

const model = await (await fetch("model")).json();
const board = new Board($("room"), $("grid"), $("marks"), model.columns);
let state = null;
let tool = "bomb";
let pointed = null;  // the cell under the pointer or the keyboard's cursor
let chosen = { y: 0, x: 0 };  // where Write plants, which only a click or a key moves
let stroke = null;  // the last cell of a bomb that is being dragged
let shownControls = {}, shownProse = "", proseDue = 0, wake = () => {};

// What the server says

function show(answer, type) {
  const before = state?.rows === answer.rows && state?.columns === answer.columns ? state : null;
  state = answer;
  if (!before) {
    board.layOut(state, $("zoom").checked);
    chosen = board.within(chosen.y, chosen.x);
  }
  board.draw(state, type === "open" ? null : before);
  if (POLLS.includes(type)) board.mark(tool, tool === "write" ? chosen : pointed, state.preview, state.walkers);
  if (state.likely) $("likely").replaceChildren(...state.likely.map(candidate));
  if (!POLLS.includes(type) || state.controls.paused || performance.now() > proseDue) showProse();
  if (type === "bomb") scrollToTheHole();
  if (!link.isWaitingFor("tune")) showControls(state.controls);
  write($("time"), state.time.toFixed(2));
  write($("doing"), DOING[state.doing]);
  $("unpin").toggleAttribute("hidden", !state.kinds.includes("p"));
  $("walkers").toggleAttribute("hidden", !state.walkers.length);
}

// Writing even the same text lays the page out again, on the cores that the grid needs.
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

function candidate([label, probability]) {
  const chance = `${Math.round(100 * probability)}%`;
  const item = element("li", { textContent: `${label.replaceAll(" ", "␣")}  ${chance}` });
  item.style.setProperty("--chance", chance);
  return item;
}

function showProse() {
  proseDue = performance.now() + PROSE_MS;
  write($("rate"), Math.round(state.rate).toLocaleString("en"));
  const prose = JSON.stringify(state.prose);
  if (prose === shownProse) return;
  shownProse = prose;
  $("prose").replaceChildren(...state.prose.map(([kind, text]) => element("span", { className: kind, textContent: text })));
}

function scrollToTheHole() {
  const hole = $("prose").querySelector(".b");
  if (hole) $("prose").scrollTop = hole.offsetTop - $("prose").clientHeight / 4;
}

// A control is set only when the server's value changes, so that what the user is typing into it stays.
function showControls(controls) {
  const setters = {
    paused: (paused) => write($("pause"), paused ? "Play" : "Pause"),
    hold: (hold) => { $("hold").checked = hold; },
    speed: (speed) => { $("speed").value = Math.log10(speed); },
  };
  for (const [name, value] of Object.entries(controls)) {
    if (shownControls[name] === value) continue;
    if (setters[name]) setters[name](value);
    else $(name).value = value;
  }
  shownControls = controls;
  labelSliders();
}

const speed = () => (+$("speed").value < +$("speed").max ? 10 ** $("speed").value : FULL_SPEED);

function labelSliders() {
  const special = { speed: speed() < FULL_SPEED ? `${+speed().toPrecision(2)} per site a second` : "full" };
  for (const output of document.querySelectorAll("output")) {
    const slider = output.htmlFor.value;
    write(output, special[slider] ?? $(slider).value);
  }
}

function complain(text, milliseconds) {
  $("problem").textContent = text;
  if (milliseconds) setTimeout(() => $("problem").textContent === text && complain(""), milliseconds);
}

const link = await connect({
  onAnswer: show,
  onClose() {
    if (state) showProse();
    complain("The server has stopped. You can still save or copy what is on screen.");
  },
});

async function send(type, fields) {
  const answer = await link.ask(type, fields);
  if (answer.error) complain(answer.error, 6000);
  return !answer.error;
}

// Tools

function poll() {
  if (tool === "write") return link.ask("draft", { ...chosen, text: $("text").value });
  if (!pointed) return link.ask("frame");
  return tool === "look" ? link.ask("look", pointed) : link.ask("aim", { ...pointed, radius: +$("radius").value });
}

function takeUp(name) {
  tool = $("stage").dataset.tool = name;
  document.querySelector(`[name=tool][value=${name}]`).checked = true;
  for (const options of document.querySelectorAll(".options")) options.hidden = options.dataset.tool !== name;
}

function pointAt(cell) {
  const moved = cell.y !== pointed?.y || cell.x !== pointed?.x;
  pointed = cell;
  if (moved) wake();
  return moved;
}

function useTool(cell) {
  if (tool === "bomb") send("bomb", { ...cell, radius: +$("radius").value, start: stroke && [stroke.y, stroke.x] });
  if (tool === "write") {
    chosen = cell;
    $("text").focus({ preventScroll: true });
  }
}

function listenToTheGrid(stage) {
  stage.onpointerdown = (event) => {
    if (event.button !== 0) return;
    pointAt(board.cellAt(event));
    if (tool !== "bomb") return;
    stage.setPointerCapture(event.pointerId);
    useTool(pointed);
    stroke = pointed;
  };
  stage.onpointermove = (event) => {
    if (!pointAt(board.cellAt(event)) || !stroke) return;
    useTool(pointed);
    stroke = pointed;
  };
  stage.onpointerup = stage.onpointercancel = () => { stroke = null; };
  stage.onclick = (event) => { if (tool === "write") useTool(board.cellAt(event)); };
  // A finger leaves as soon as it lifts, and what it looked at should stay.
  stage.onpointerleave = (event) => { if (event.pointerType !== "touch" || tool !== "look") pointed = null; };
  stage.onfocus = () => { pointed ??= chosen; };
  stage.onblur = () => { if (!stage.matches(":hover")) pointed = null; };
  stage.onkeydown = (event) => {
    const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    if (!move && event.key !== "Enter") return;
    event.preventDefault();
    const { y, x } = pointed ?? chosen;
    if (!move) return useTool({ y, x });
    chosen = board.within(y + move[0], x + move[1]);
    pointAt(chosen);
    board.scrollTo(chosen);
  };
  // Typing while pointing at a cell writes there, unless a field has the keyboard.
  document.onkeydown = ({ key, ctrlKey, metaKey, altKey, target }) => {
    const inAField = target.matches("textarea, #text, [type=number]");
    if (key.length !== 1 || key === " " || ctrlKey || metaKey || altKey || inAField || !pointed) return;
    takeUp("write");
    useTool(pointed);
  };
}

// Taking text in and out. What is saved is what is on screen, so it needs no server.

function save(name, blob) {
  const anchor = element("a", { download: name, href: URL.createObjectURL(blob) });
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 10000);
}

function gridAsText() {
  const cells = state.labels.map((label, site) => (state.kinds[site] === "b" ? "·".padStart(model.columns) : label));
  const row = (_, y) => cells.slice(y * state.columns, (y + 1) * state.columns).join("") + "\n";
  return Array.from({ length: state.rows }, row).join("");
}

async function readFile([file]) {
  $("refusal").textContent = "";
  if (!file) return;
  if (file.size > 4 * model.longest) return write($("refusal"), `${file.name} is too long for the grid.`);
  try {
    $("pasted").value = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
  } catch {
    write($("refusal"), `${file.name} is not UTF-8 text.`);
  }
}

async function openText(text) {
  const { error } = text.length > model.longest ? { error: "the text is too long for the grid" } : await link.ask("open", { text });
  write($("refusal"), error ?? "");
  if (error) return;
  takeUp("bomb");
  $("opening").close();
}

function listenToTheControls() {
  const submitted = (action) => (event) => { event.preventDefault(); action(); };
  const layOutAgain = () => { board.layOut(state, $("zoom").checked); board.draw(state); };
  $("tools").onchange = ({ target }) => takeUp(target.value);
  $("pause").onclick = () => send("tune", { paused: !state.controls.paused });
  $("step").onclick = () => send("step");
  $("unpin").onclick = () => send("unpin");
  $("hold").onchange = () => send("tune", { hold: $("hold").checked });
  $("speed").oninput = () => send("tune", { speed: speed() });
  $("temperature").oninput = () => send("tune", { temperature: +$("temperature").value });
  $("reset").onsubmit = submitted(() => send("reset", { size: +$("size").value, seed: +$("seed").value }));
  $("plant").onsubmit = submitted(async () => {
    if (await send("plant", { ...chosen, text: $("text").value, pin: $("pin").checked })) $("text").value = "";
  });
  $("own").onclick = () => $("opening").showModal();
  $("cancel").onclick = () => $("opening").close();
  $("file").onchange = () => readFile($("file").files);
  $("opening").onsubmit = submitted(() => openText($("pasted").value));
  $("copy").onclick = () => navigator.clipboard.writeText($("prose").textContent);
  $("save-text").onclick = () => save("grid.txt", new Blob([gridAsText()]));
  $("save-png").onclick = () => $("grid").toBlob((blob) => save("grid.png", blob));
  $("zoom").onchange = layOutAgain;
  new ResizeObserver(layOutAgain).observe($("room"), { box: "border-box" });
  document.oninput = labelSliders;
}

$("model").textContent = model.description;
Object.assign($("size"), { min: model.smallest, max: model.largest });
takeUp(tool);
await poll();
listenToTheGrid($("stage"));
listenToTheControls();
for (;;) {
  await new Promise((go) => { wake = go; setTimeout(go, pointed ? POINTING_MS : FRAME_MS); });
  if (!document.hidden) await poll();
}
