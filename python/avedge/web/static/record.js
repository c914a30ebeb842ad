import { $, act, counted, element, focusKey, quoted, refill, sentence, setText, toast } from "./parts.js";

const dialog = $("#recorder");
const modes = [...document.querySelectorAll("#modes input")];
const HINTS = {
  "voice gesture": "Any movement is learned too. For a phrase alone, choose Voice.",
  voice: "Only sound is recorded.",
  gesture: "Only the picture is recorded.",
};
let preferred = modes.find((mode) => mode.value === sessionStorage.getItem("mode")) ?? modes[0];
let mine = null; // the latest recording that this page has shown

for (const mode of modes) mode.addEventListener("change", () => sessionStorage.setItem("mode", (preferred = mode).value));
$("#stop").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => {
  if (!mine) return;
  if (!mine.over) act("stop");
  focusKey(mine.key, $("#teach"));
});

window.addEventListener("pagehide", () => dialog.open && act("stop"));

export const person = () => $("#person").value || null;

export async function record(command, title, count) {
  const streams = modes.find((mode) => mode.checked).value.split(" ");
  const key = document.activeElement.dataset.key;
  const started = await act("record", { command, person: person(), streams, count });
  if (started) follow({ ...started, streams, count, phase: "ready", prompt: "Get ready", saved: 0, remark: "" }, title, key);
}

function follow(session, title, key) {
  mine = { number: session.number, title, key, over: false };
  $("#recorder-title").textContent = `Recording ${title}`;
  $("#recorder .screen").hidden = !session.streams.includes("gesture");
  $("#recorder .level").hidden = !session.streams.includes("voice");
  showSession(session);
  if (!dialog.open) dialog.showModal();
}

function showSession({ phase, prompt, saved, count, remark, rejected }) {
  setText($("#prompt"), prompt);
  $("#prompt").className = phase;
  $("#dots").ariaLabel = `${saved} of ${count} takes saved`;
  refill($("#dots"), [saved, count], () =>
    Array.from({ length: count }, (_, index) => element("i", { class: index < saved && "done" })),
  );
  setText($("#remark"), remark && (rejected ? `Not saved: ${remark}.` : `Take ${saved} saved: ${remark}.`));
  $("#remark").className = rejected ? "bad" : "";
}

export function showRecording({ devices, recording }) {
  const works = (stream) => devices[stream] && devices[stream].state !== "absent";
  for (const mode of modes) mode.disabled = !mode.value.split(" ").every(works);
  const mode = [preferred, ...modes].find((each) => !each.disabled) ?? preferred;
  mode.checked = true;
  setText($("#mode-hint"), HINTS[mode.value]);

  // One that another tab started shows too, as the robot is deaf meanwhile.
  if (recording?.running && !(recording.number <= mine?.number)) follow(recording, quoted(recording.command));
  if (!mine || mine.over || !(recording?.number >= mine.number)) return;
  if (recording.running && recording.number === mine.number) return showSession(recording);
  mine.over = true;
  dialog.close();
  const saved = recording.saved ? `${counted(recording.saved, "take")} of ${mine.title} saved.` : "No take was saved.";
  toast(recording.error ? `${sentence(recording.error)}. ${saved}` : saved);
}

export function abandonRecording() {
  if (dialog.open) dialog.close();
}
