import { $, act, counted, element, focusKey, refill, sentence, setText, toast } from "./parts.js";

const dialog = $("#recorder");
const modes = [...document.querySelectorAll("#modes input")];
const HINTS = {
  "voice gesture": "Any movement is learned too. For a phrase alone, choose Voice.",
  voice: "Only sound is recorded.",
  gesture: "Only the picture is recorded.",
};
let preferred = modes[0];
let mine = null; // the recording that this page started

for (const mode of modes) mode.addEventListener("change", () => (preferred = mode));
$("#stop").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => {
  if (!mine) return;
  if (!mine.over) act("stop");
  focusKey(mine.key, $("#teach"));
});

export const person = () => $("#person").value || null;

export async function record(command, title, count) {
  const streams = modes.find((mode) => mode.checked).value.split(" ");
  const key = document.activeElement.dataset.key;
  const started = await act("record", { command, person: person(), streams, count });
  if (!started) return;
  mine = { number: started.number, title, key, over: false };
  $("#recorder-title").textContent = `Recording ${title}`;
  $("#recorder .screen").hidden = !streams.includes("gesture");
  $("#recorder .level").hidden = !streams.includes("voice");
  showSession({ phase: "ready", prompt: "Get ready", saved: 0, count, remark: "" });
  dialog.showModal();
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
