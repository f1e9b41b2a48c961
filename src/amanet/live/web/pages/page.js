// The screens that all pages share: connecting, electrode setup, no signal and the outcome.

import { connect, sendCommand } from "./connection.js";
import { $, createElement, hasChanged } from "./dom.js";
import { showHead } from "./head.js";

const BUSY_TITLES = { connecting: "Connecting to the signal…", saving: "Saving…" };

function showOutcome({ title, details, commands, failed }) {
  $("outcome-title").textContent = title;
  $("outcome-title").className = failed ? "warning" : "";
  $("outcome-details").replaceChildren(...details.map((text) => createElement("p", "", text)));
  $("outcome-commands").replaceChildren(
    ...Object.entries(commands).flatMap(([label, command]) => [
      createElement("h3", "", label),
      createElement("code", "", command),
    ]),
  );
}

// Removes from `state` all that is no longer known to be true.
function applyConnectionStatus(state, status) {
  if (status === "open" || state.phase === "ended") return state;
  if (status === "closed") {
    const details = ["The command ended without reporting an outcome. See the terminal."];
    const outcome = { title: "Connection lost", details, commands: state.recovery ?? {}, failed: true };
    return { phase: "ended", outcome };
  }
  if (!state.channels) return state;
  return {
    ...state,
    notice: "No signal. The command is not responding.",
    channels: state.channels.map((channel) => ({ ...channel, state: "no signal", microvolts: null })),
    ...{ status: "no signal", detail: "", decision: null, probabilities: null, evidence: null, control: 0 },
    ...{ cue: null, feedback: null, can_start: false, can_continue: false, latency: null },
  };
}

// Shows the elements whose data-phases attribute contains the state's phase, then calls `showPage`.
export function startPage(showPage) {
  $("continue").onclick = () => sendCommand("continue");
  connect((received, status) => {
    const state = applyConnectionStatus(received, status);
    document.body.dataset.phase = state.phase;
    for (const node of document.querySelectorAll("[data-phases]")) {
      node.hidden = !node.dataset.phases.split(" ").includes(state.phase);
    }
    $("busy").textContent = BUSY_TITLES[state.phase] ?? "";
    $("notice").hidden = !state.notice;
    $("notice").textContent = state.notice ?? "";
    $("problem").textContent = state.problem ?? "";
    $("continue").disabled = !state.can_continue;
    if (state.channels) {
      $("source").textContent = state.source;
      $("simulated").hidden = !state.simulated;
      showHead(state);
    }
    if (state.outcome && hasChanged("outcome", state.outcome)) showOutcome(state.outcome);
    showPage(state);
  });
}
