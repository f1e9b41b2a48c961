// The head diagram, and the assignment of channels to its sites.

import { sendCommand } from "./connection.js";
import { $, createElement, hasChanged } from "./dom.js";

const ADVICE = {
  hum: "Mains hum: check its contact and the ground electrode, and move away from power cables.",
  noisy: "Noisy: sit still, relax the jaw, and improve the contact.",
  flat: "Flat: the electrode is off, or its input is at its limit.",
  detached: "Detached: it measures no EEG. Press it onto the scalp, or add gel.",
  broken: "Broken: the stream sends impossible values.",
  missing: "Missing: the stream sends no numbers.",
};
const DENSE_CHANNEL_COUNT = 22;
const DEGREE = Math.PI / 180;
let selectedIndex = null;

// Maps 10-10 grid steps from Cz to a top view, in which the head's radius is 1.
function projectPosition([right, forward]) {
  if (Math.abs(forward) >= 4) {
    const angle = 18 * DEGREE * right;
    return [(Math.abs(forward) / 5) * Math.sin(angle), (forward / 5) * Math.cos(angle)];
  }
  const [angle, fraction] = [18 * DEGREE * forward, Math.abs(right) / 4];
  return [0.2 * right * Math.cos(angle), (forward / 5) * (1 - fraction) + 0.8 * Math.sin(angle) * fraction];
}

function createSite(name, position, onClick) {
  const site = createElement(onClick ? "button" : "div", "site", name);
  const [x, y] = projectPosition(position);
  Object.assign(site.style, { left: `${50 + (50 * x) / 1.15}%`, top: `${50 - (50 * y) / 1.15}%` });
  site.onclick = onClick;
  return site;
}

function selectChannel(index) {
  selectedIndex = index;
  [...$("channels").children].forEach((tile, other) => tile.setAttribute("aria-pressed", other === index));
}

function buildSetup({ channels, sites, layouts, stream_names: streamNames }) {
  const findUnnamed = (except) => channels.findIndex(({ position }, index) => !position && index !== except);
  const assignSite = (name) => {
    if (selectedIndex < 0) return selectChannel(channels.findIndex((channel) => channel.name === name));
    sendCommand(`assign ${selectedIndex} ${name}`);
    selectChannel(findUnnamed(selectedIndex));
  };
  $("sites").replaceChildren(
    ...sites.map(({ name, position, useful }) => {
      const site = createSite(name, position, () => assignSite(name));
      site.classList.toggle("useful", useful);
      site.dataset.index = channels.findIndex((channel) => `${channel.position}` === `${position}`);
      return site;
    }),
  );
  $("channels").replaceChildren(
    ...channels.map(({ name }, index) => {
      const label = name === streamNames[index] ? name : `${streamNames[index]} → ${name}`;
      const tile = createElement("button", "channel", createElement("b", "", label), createElement("small", ""));
      tile.dataset.index = index;
      tile.onclick = () => selectChannel(index);
      return tile;
    }),
  );
  $("layouts").replaceChildren(
    ...layouts.map((name) => {
      const button = createElement("button", "small", `${name} layout`);
      button.onclick = () => {
        selectedIndex = null;
        sendCommand(`layout ${name}`);
      };
      return button;
    }),
  );
  selectChannel(selectedIndex ?? findUnnamed());
}

function buildMontage({ channels, intents }) {
  $("sites").replaceChildren(
    ...channels.map(({ name, position }, index) => {
      const onClick = intents?.length ? () => sendCommand(`detach ${index}`) : null;
      const site = position ? createSite(name, position, onClick) : createElement("div", "site unplaced", name);
      site.dataset.index = index;
      return site;
    }),
  );
}

function showAdvice(channels) {
  const faults = Map.groupBy(channels.filter(({ state }) => state in ADVICE), ({ state }) => state);
  $("advice").replaceChildren(
    ...[...faults].map(([state, members]) => {
      const names = members.slice(0, 8).map(({ name }) => name).join(", ") + (members.length > 8 ? ", …" : "");
      return createElement("p", "", createElement("b", "warning", names), " ", ADVICE[state]);
    }),
  );
}

export function showHead(state) {
  const { channels } = state;
  const isSetup = state.phase === "setup";
  if (hasChanged("montage", [isSetup, channels.map(({ name }) => name), state.intents?.length])) {
    (isSetup ? buildSetup : buildMontage)(state);
    $("head").classList.toggle("dense", isSetup || channels.length > DENSE_CHANNEL_COUNT);
    $("head").classList.toggle("unplaced", !isSetup && !channels.some(({ position }) => position));
  } else if (!hasChanged("channels", channels)) return;
  for (const node of document.querySelectorAll("[data-index]")) {
    const { state: quality, microvolts } = channels[node.dataset.index] ?? {};
    if (!quality) continue;
    node.dataset.state = quality;
    node.title = microvolts === null ? quality : `${quality} · ${microvolts.toFixed(0)} µV`;
    node.querySelector("small")?.replaceChildren(node.title);
  }
  const goodCount = channels.filter(({ state }) => state === "good").length;
  const isRated = channels.some(({ state }) => state !== "no signal");
  $("quality").textContent = isRated ? `${goodCount} of ${channels.length} channels good` : "no signal";
  showAdvice(channels);
}
