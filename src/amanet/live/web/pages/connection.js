// The WebSocket to the command, with reconnection and a heartbeat timeout.

const HEARTBEAT_TIMEOUT_MS = 750;
const RECONNECT_INTERVAL_MS = 300;

let socket;

export function sendCommand(command) {
  if (socket.readyState === WebSocket.OPEN) socket.send(command);
}

// Calls `onChange` with the newest state and the connection's status: "open", "timeout" or "closed".
export function connect(onChange) {
  let [message, status, timer, isScheduled] = [null, "closed", 0, false];

  // Draw only the newest state, once per frame, so that a slow browser never falls behind.
  function setStatus(newStatus) {
    status = newStatus;
    clearTimeout(timer);
    if (status === "open") timer = setTimeout(setStatus, HEARTBEAT_TIMEOUT_MS, "timeout");
    if (isScheduled) return;
    isScheduled = true;
    requestAnimationFrame(() => {
      isScheduled = false;
      const state = JSON.parse(message) ?? { phase: "connecting" };
      if (state.run_id && state.run_id !== document.body.dataset.run) location.reload();
      else onChange(state, status);
    });
  }

  function openSocket() {
    socket = new WebSocket(`ws://${location.host}/socket`);
    socket.onmessage = (event) => {
      message = event.data;
      setStatus("open");
    };
    socket.onclose = () => {
      setStatus("closed");
      setTimeout(reconnect, RECONNECT_INTERVAL_MS);
    };
  }

  // Browsers delay a WebSocket by seconds after repeated failures, so poll with HTTP. A hidden page does not
  // reconnect, so that the next command opens a visible one.
  async function reconnect() {
    const response = document.hidden ? null : await fetch("/").catch(() => null);
    if (response?.ok) openSocket();
    else setTimeout(reconnect, RECONNECT_INTERVAL_MS);
  }

  openSocket();
}
