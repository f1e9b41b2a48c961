import { sendCommand } from "./connection.js";
import { $, createElement, formatClass, formatPercent, handleSpaceKey } from "./dom.js";
import { startPage } from "./page.js";

// Okabe and Ito's palette, which is distinguishable with color-vision deficiency.
const COLORS = ["#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#d55e00", "#0072b2"];
const REST_COLOR = "#9ba7b9";
const HISTORY_MS = 30000;
const TRACK_CROSSING_MS = 4000; // at a control value of 1
const STATUS_TEXTS = {
  starting: "Filling the first window",
  gap: "Samples are late or lost",
  stale: "The signal is arriving late",
  paused: "Paused: the outputs are idle",
  "no signal": "No signal",
};
const history = [];
let bars;
let ballPosition = 0.5;

function buildControls({ classes, intents }) {
  const movements = classes.filter((name) => name !== "rest");
  bars = classes.map((name) => {
    const [fill, value] = [createElement("div", "fill"), createElement("output", "")];
    const color = name === "rest" ? REST_COLOR : COLORS[movements.indexOf(name) % COLORS.length];
    fill.style.background = color;
    const label = createElement("span", "", formatClass(name));
    const row = createElement("div", "bar", label, createElement("div", "meter", fill), value);
    $("bars").append(row);
    return { name, color, row, fill, value };
  });
  $("track").hidden = movements.length !== 2;
  intents.forEach((name, index) => {
    const button = createElement("button", "", formatClass(name));
    button.onclick = () => sendCommand(`intent ${index}`);
    $("intents").append(button);
  });
}

function drawHistory() {
  const canvas = $("history");
  const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
  const height = (canvas.height = canvas.clientHeight * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.lineWidth = width / 400;
  context.lineJoin = "round";
  bars.forEach(({ color }, classIndex) => {
    context.strokeStyle = color;
    context.beginPath();
    history.forEach(({ time, probabilities }, index) => {
      if (!probabilities) return;
      const x = width * (1 - (history.at(-1).time - time) / HISTORY_MS);
      const y = height * (0.96 - 0.92 * probabilities[classIndex]);
      context[history[index - 1]?.probabilities ? "lineTo" : "moveTo"](x, y);
    });
    context.stroke();
  });
}

function showDecision({ decision, evidence, status, detail }) {
  const color = bars.find((bar) => bar.name === decision)?.color ?? "";
  const placeholder = status === "no signal" || status === "paused" ? status : "no decision";
  $("decision").textContent = decision === null ? placeholder : formatClass(decision);
  $("decision").className = decision === null ? "dim" : "";
  $("decision").style.color = $("ball").style.background = color;
  $("status").textContent = detail || STATUS_TEXTS[status] || (decision === null ? "Imagine a movement" : "Decided");
  $("status").className = status === "ok" && !detail ? "dim" : "warning";
  bars.forEach(({ name, row, fill, value }, index) => {
    row.classList.toggle("chosen", name === decision);
    fill.style.width = formatPercent(evidence?.[index] ?? 0);
    value.textContent = evidence ? formatPercent(evidence[index]) : "–";
  });
}

function showDecoding(state) {
  const { probabilities, latency, control, intents } = state;
  const time = performance.now();
  if (!bars) buildControls(state);
  showDecision(state);
  ballPosition += (control * Math.min(time - (history.at(-1)?.time ?? time), 250)) / TRACK_CROSSING_MS;
  ballPosition = Math.min(Math.max(ballPosition, 0), 1);
  $("ball").style.setProperty("--position", ballPosition);
  $("latency").textContent = latency
    ? `Latency ${latency.median.toFixed(1)} ms (99th percentile ${latency.p99.toFixed(1)} ms)`
    : "";
  $("pause").textContent = state.paused ? "Resume" : "Pause";
  $("pause").onclick = () => sendCommand(state.paused ? "resume" : "pause");
  $("simulation").hidden = !intents.length;
  intents.forEach((name, index) => $("intents").children[index].setAttribute("aria-pressed", name === state.intent));
  history.push({ time, probabilities });
  while (history[0].time < time - HISTORY_MS) history.shift();
  drawHistory();
}

for (const command of ["skip", "finish"]) $(command).onclick = () => sendCommand(command);
handleSpaceKey(() => $("pause").click());
startPage((state) => {
  if (state.phase === "decoding") showDecoding(state);
  if (state.phase !== "baseline") return;
  $("baseline-progress").value = state.baseline;
  $("baseline-status").textContent = state.detail || STATUS_TEXTS[state.status] || "Measuring your resting EEG";
});
