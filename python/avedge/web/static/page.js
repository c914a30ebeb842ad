// Asks the robot for its state, one request at a time, so that a slow link only lowers the frame rate.

import { showMoments } from "./correct.js";
import { $, request, setText } from "./parts.js";
import { abandonRecording, showRecording } from "./record.js";
import { showTeach } from "./teach.js";
import { showTraining } from "./train.js";
import { showPill, showWatch } from "./watch.js";

const VISIBLE_MS = 100;
const HIDDEN_MS = 2500;
const LOST_MS = 1500;

let library = null;
let revision = null;
let wake = () => {};

// Takes may have been added from a terminal meanwhile.
window.addEventListener("focus", () => (revision = null));
document.addEventListener("visibilitychange", () => wake());

function show(live) {
  $("#lost").hidden = true;
  showWatch(live);
  showRecording(live);
  showTraining(live, library);
  showMoments(live, library);
}

function showLost(error) {
  const restarted = "avedge has restarted. Open the new address that it printed.";
  setText($("#lost"), error.status === 403 ? restarted : "The robot does not answer. Check that avedge, and any ssh tunnel, still run.");
  $("#lost").hidden = false;
  $("#picture").hidden = true;
  showPill($("#state"), ["Not connected", "bad"]);
  abandonRecording();
}

for (;;) {
  let dueMs = performance.now() + (document.hidden ? HIDDEN_MS : VISIBLE_MS);
  let live = null;
  try {
    const latest = await (await request(document.hidden ? "live" : "live?picture")).json();
    if (latest.revision !== revision) showTeach((library = await (await request("library")).json()));
    ({ revision } = live = latest);
  } catch (error) {
    showLost(error);
    dueMs = performance.now() + LOST_MS;
  }
  if (live) show(live);
  await new Promise((resolve) => setTimeout((wake = resolve), dueMs - performance.now()));
}
