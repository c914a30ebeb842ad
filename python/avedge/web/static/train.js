import { $, act, ask, counted, element, quoted, request, setText, showLines, toast } from "./parts.js";
import { isTaught, titleOf } from "./teach.js";

const button = $("#train");
let library = null;
let running = false;

button.addEventListener("click", async () => {
  if (running) return act("cancel");
  if (button.ariaDisabled === "true") return;
  const { losses } = await (await request("library")).json();
  if (losses.length) {
    const lost = losses.map((name) => (name === library.other.name ? "what to ignore" : quoted(name)));
    const body = [
      `The running model learned ${lost.join(", ")} from takes that this folder lacks, or lacks in part.`,
      "A new model knows only the takes that are here. The old one is kept, and you can go back to it.",
    ].map((text) => element("p", {}, text));
    if ((await ask("Forget what it was taught?", body, { Cancel: "primary", Train: "danger" })) !== "Train") return;
  }
  act("train", { confirmed: losses.length > 0 });
});

$("#go-back").addEventListener("click", async () => {
  if (await act("go-back")) toast("The previous model is running.", () => act("go-back"));
});

// Training speaks of files and folders, which this page fills by itself.
function inPageTerms(note) {
  for (const command of [...library.commands, library.filler, library.other]) {
    const title = titleOf(command);
    for (const { path, person } of command.takes.filter((take) => note.includes(take.path))) {
      const number = 1 + command.takes.filter((take) => take.person === person).findIndex((take) => take.path === path);
      note = note.replaceAll(path, () => `take ${number} of ${title}${person ? ` by ${quoted(person)}` : ""}`);
    }
  }
  return note
    .replace("check its label", "play it, and delete it if it is a mistake")
    .replace(", as <command>/<person>/<file>", "")
    .replace(/\b(under|no) _other\b/, "$1 “Things to ignore”");
}

function isBehind() {
  const differs = ({ takes, learned, changed }) => takes.length && (takes.length !== learned || changed);
  return !library.model || library.untrained || library.commands.some(differs) || library.losses.length > 0;
}

function status({ state, stage, done, total }, ready, unfinished) {
  const { model } = library;
  if (running) return total ? `${stage}: ${done} of ${total}` : stage;
  if (unfinished.length) return `Record more takes of ${unfinished.map(quoted).join(", ")} first, or delete the one.`;
  if (state === "failed") return model ? "Training failed. The old model is still running." : "Training failed.";
  if (ready && isBehind()) return model ? "Train to use the changes." : "Ready to train.";
  if (!model) return "It needs a command that is typed, or has three takes.";
  return `${state === "done" ? "Trained. Now running" : "Running"} with ${counted(model.names.length, "command")}.`;
}

export function showTraining({ training }, latest) {
  library = latest;
  const wasRunning = running;
  running = training.state === "running";
  const unfinished = library.commands.filter(({ takes, typed }) => takes.length === 1 && !typed.length).map(({ name }) => name);
  const ready = !unfinished.length && library.commands.some(isTaught);
  setText(button, running ? "Cancel" : "Train");
  button.className = !running && isBehind() ? "primary" : "";
  button.ariaDisabled = !running && !ready;
  button.parentElement.hidden = Boolean(library.obstacle);
  setText($("#train-status"), status(training, ready, unfinished));
  $("#go-back").hidden = running || !library.can_go_back;

  const progress = $("#progress");
  progress.hidden = !running;
  if (training.total) progress.value = training.done / training.total;
  else progress.removeAttribute("value");
  showLines($("#train-problems"), training.problems.map(inPageTerms));

  $("#elsewhere").hidden = !library.obstacle;
  setText($("#obstacle"), library.obstacle ?? "");
  setText($("#laptop"), library.laptop_commands.join("\n"));

  const advice = library.model?.advice ?? [];
  $("#advice").hidden = running || !advice.length;
  setText($("#advice summary"), `Advice from training (${advice.length})`);
  showLines($("#advice ul"), advice.map(inPageTerms));
  if (wasRunning && training.state === "done") $("#advice").open = true;
}
