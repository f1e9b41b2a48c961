import { startCuedPage } from "./cued.js";
import { $, formatPercent, hasChanged } from "./dom.js";

// The cursor is a ring around the cue, so that following it moves the eyes in no direction.
const START_RADIUS = 68;
const TRAVEL = 32;
const PLOT = { left: 48, right: 472, top: 14, bottom: 220 };
const MAX_DATE_LABELS = 6;

function drawShape(tag, className, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries({ class: className, ...attributes })) node.setAttribute(name, value);
  node.textContent = text;
  $("chart").append(node);
}

function drawProgress({ days, chance }) {
  const width = (PLOT.right - PLOT.left) / Math.max(days.length, 1);
  const toX = (index) => PLOT.left + width * (index + 0.5);
  const toY = (fraction) => PLOT.bottom - (PLOT.bottom - PLOT.top) * fraction;
  $("chart").replaceChildren();
  $("chart").ariaLabel = days.map((day) => `${day.date}: ${formatPercent(day.accuracy)}`).join(", ");
  days.forEach(({ date, chance_threshold: threshold }, index) => {
    const y = toY(Math.min(threshold, 1));
    drawShape("rect", "chance", { x: toX(index - 0.5), width, y, height: PLOT.bottom - y });
    if ((days.length - 1 - index) % Math.ceil(days.length / MAX_DATE_LABELS)) return;
    const label = new Date(`${date}T12:00`).toLocaleDateString("en", { month: "short", day: "numeric" });
    drawShape("text", "", { x: Math.min(toX(index), PLOT.right - 18), y: PLOT.bottom + 22 }, label);
  });
  for (const level of [0, chance, 1]) {
    const y = toY(level);
    drawShape("path", level === chance ? "level dashed" : "level", { d: `M${PLOT.left} ${y}H${PLOT.right}` });
    drawShape("text", "", { x: PLOT.left / 2 - 2, y: y + 5 }, formatPercent(level));
  }
  for (const [className, key] of [["pretrained", "pretrained_accuracy"], ["learned", "accuracy"]]) {
    const points = days.map((day, index) => [toX(index), toY(day[key])]);
    drawShape("polyline", className, { points: points.join(" ") });
    for (const [cx, cy] of points) drawShape("circle", className, { cx, cy, r: Math.min(className === "learned" ? 4.5 : 6.5, width / 3) });
  }
  if (!days.length) drawShape("text", "", { x: toX(0), y: toY(0.75) }, "Your first session will appear here.");
}

startCuedPage(({ feedback, progress }) => {
  $("cursor").style.r = `${START_RADIUS - TRAVEL * (feedback?.position ?? 0)}px`;
  $("stage").dataset.result = feedback?.result ?? "";
  $("stage").dataset.active = Boolean(feedback);
  if (feedback?.result) $("cue").textContent = feedback.result;
  if (!progress) $("days").hidden = true;
  else if (hasChanged("progress", progress)) drawProgress(progress);
});
