// The briefing and the cues of the record and practice pages.

import { sendCommand } from "./connection.js";
import { $, formatClass, handleSpaceKey } from "./dom.js";
import { startPage } from "./page.js";

function showCues(state) {
  const { n_done: doneCount, n_cues: cueCount, cue } = state;
  if (doneCount) {
    $("title").textContent = "Paused";
    $("start").textContent = "Resume";
    $("finish").textContent = "Finish and save";
  }
  $("names").textContent = state.names.map(formatClass).join(", ");
  $("about-rest").hidden = !state.names.includes("rest");
  $("start").disabled = !state.can_start;
  const minutes = Math.ceil(state.seconds_left / 60);
  $("length").textContent = `${cueCount - doneCount} cues to go, about ${minutes} min. Space starts and pauses.`;
  $("cue").textContent = cue === null ? "+" : formatClass(cue);
  $("cue").className = cue === null ? "dim" : "";
  const parts = [state.simulated && "Simulated signal", `${doneCount} of ${cueCount}`, state.score, state.detail];
  $("progress").textContent = parts.filter(Boolean).join(" · ");
}

export function startCuedPage(showPage) {
  for (const command of ["start", "pause", "finish"]) $(command).onclick = () => sendCommand(command);
  handleSpaceKey(() => sendCommand(document.body.dataset.phase === "waiting" ? "start" : "pause"));
  // A cue that nobody sees would be a wrong label.
  document.addEventListener("visibilitychange", () => document.hidden && sendCommand("hidden"));
  startPage((state) => {
    if (state.names) showCues(state);
    showPage(state);
  });
}
