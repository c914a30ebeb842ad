import { $, act, percent, sentence, setText } from "./parts.js";

const FLOOR_DB = -65;
const LOUD_DB = -9;
const FLASH_S = 3;
const STATES = {
  ok: ["Working", "good"],
  starting: ["Opening", ""],
  lent: ["Paused", "warn"],
  silent: ["Silent", "bad"],
  dark: ["Dark", "bad"],
  frozen: ["Frozen", "bad"],
  absent: ["Missing", "bad"],
};

const slider = $("#sensitivity");
let slidAt = -Infinity;
let sending = Promise.resolve();

slider.addEventListener("input", () => {
  slidAt = performance.now();
  $("#sensitivity-value").value = slider.valueAsNumber.toFixed(2);
});
slider.addEventListener("change", () => {
  const value = slider.valueAsNumber;
  sending = sending.then(() => act("sensitivity", { value })); // in order, so that the last one counts
  $("#sensitivity-hint").hidden = false;
  setText($("#sensitivity-hint"), `This lasts until avedge restarts. To keep it, set sensitivity = ${value} in its settings.`);
});

$("#picture").addEventListener("load", ({ target }) => {
  const shape = Math.max(1, target.naturalWidth / target.naturalHeight); // a camera on its side gets bars
  for (const screen of document.querySelectorAll(".screen")) screen.style.setProperty("--shape", shape);
});

export function showPill(node, [text, style]) {
  setText(node, text);
  node.className = `pill ${style}`;
}

function overall({ devices, recording, has_model, recognising }) {
  const states = Object.values(devices).map((device) => device.state);
  if (recording?.running || states.includes("lent")) return ["Recording", "warn"];
  if (!has_model) return ["Not taught yet", ""];
  if (!states.includes("ok")) return states.includes("starting") ? STATES.starting : ["No input", "bad"];
  return recognising ? ["Listening", "good"] : ["Not listening", "warn"];
}

export function showWatch(live) {
  setText($("#robot"), live.robot);
  document.title = `${live.robot} · avedge`;
  showPill($("#state"), overall(live));

  const camera = live.devices.gesture;
  if (!document.hidden) $("#picture").hidden = !live.picture;
  if (live.picture) {
    for (const image of document.querySelectorAll(".screen img")) image.src = `data:image/jpeg;base64,${live.picture}`;
  }
  const blind = !camera || camera.state === "absent";
  $("#screen").classList.toggle("blind", blind);
  $("#gesture .legend").hidden = blind;
  $("#voice .level").hidden = live.level_db === null;
  setText($("#no-picture"), live.picture ? "" : blind ? "No camera" : "No picture");

  for (const bar of document.querySelectorAll(".level")) {
    bar.firstChild.style.width = percent(Math.max(0, 1 - (live.level_db ?? FLOOR_DB) / FLOOR_DB));
    bar.classList.toggle("loud", (live.level_db ?? FLOOR_DB) > LOUD_DB);
  }
  for (const stream of ["voice", "gesture"]) {
    const device = live.devices[stream];
    const muted = device?.state === "ok" && device.muted_s > 0;
    showPill($(`#${stream} h3 span`), muted ? ["Muted", "warn"] : (STATES[device?.state] ?? ["Off", ""]));
    setText($(`#${stream} .problem`), sentence(device?.problem ?? ""));
    const weight = live.moments[0]?.streams[stream]?.weight;
    setText($(`#${stream} .weight`), weight === undefined ? "" : `Latest weight ${percent(weight)}`);
  }

  const latest = live.moments.find((moment) => moment.accepted);
  setText($("#flash"), latest?.age_s < FLASH_S ? latest.command : "");
  if (performance.now() - slidAt > 2000) {
    slider.value = live.sensitivity;
    $("#sensitivity-value").value = live.sensitivity.toFixed(2);
  }
}
