import { $, act, ask, counted, element, focusKey, player, quoted, refill, showLines, toast } from "./parts.js";
import { record } from "./record.js";

const ENOUGH_TAKES = 3;
const SHOWN_TAKES = 12;
const RULES = {
  "": ["", "By its phrase or its gesture"],
  wake: ["Wake phrase", "It is the wake phrase, which must come before the others"],
  priority: ["Priority", "Priority: anywhere, even when muted"],
  both: ["Needs both", "Only by both together"],
  "voice-only": ["Voice only", "Only by its phrase"],
};
const SPECIAL = {
  _other: ["Things to ignore", "Similar words and everyday movements."],
  _filler: ["Polite words", "Such as “please”, which may be said beside a command and mean nothing."],
};

const unfolded = new Set();
let library = null;
export const isTaught = ({ takes, typed }) => takes.length > 0 || typed.length > 0;
export const titleOf = ({ name }) => (Object.hasOwn(SPECIAL, name) ? SPECIAL[name][0].toLowerCase() : quoted(name));
let wanted = {}; // what was just added, to be selected once it is listed

$("#add-command").addEventListener("submit", async (event) => {
  event.preventDefault();
  const name = $("#command-name").value;
  if (name.trim().toLowerCase() === "things to ignore") return toast("Record those in the last row, once there is a command.");
  const known = library?.commands.map((command) => command.name) ?? [];
  const added = await act("name", { kind: "command", name });
  if (!added) return;
  if (known.includes(added.name)) toast(`There is already a command ${quoted(added.name)}.`);
  $("#command-name").value = "";
  wanted.command = added.name;
  showTeach(library);
});

$("#new-person").addEventListener("click", async () => {
  const input = element("input", { id: "person-name", dir: "auto", required: "", "aria-label": "Name" });
  const hint = element("p", { class: "hint" }, "With takes from three people, it also understands people it has not met.");
  if ((await ask("Add a person", [input, hint], { Add: "primary", Cancel: "" })) !== "Add") return;
  wanted.person = (await act("name", { kind: "person", name: input.value }))?.name;
  showTeach(library);
});

$("#person").addEventListener("change", () => showTeach(library));

const retype = (command, typed) =>
  act("type", { command, texts: typed.map(({ text }) => text), language: typed[0]?.language ?? "en" });

async function remove(takes, what, command = null, typed = []) {
  const deleted = await act("delete", { ids: takes.map((take) => take.id), command });
  if (!deleted) return;
  if (typed.length) await retype(command, []);
  const undo = async () => {
    if (takes.length) await act("restore", deleted);
    if (typed.length) await retype(command, typed);
  };
  toast(`Deleted ${what}.`, takes.length || typed.length ? undo : null);
}

async function type(command, title) {
  const texts = element("textarea", { id: "phrases", dir: "auto", rows: 3, autocapitalize: "none" });
  texts.value = command.typed.map(({ text }) => text).join("\n") || (Object.hasOwn(SPECIAL, command.name) ? "" : command.name);
  const others = library.commands.flatMap(({ typed }) => typed);
  const language = element("input", { id: "language", list: "languages", required: "", autocapitalize: "none" });
  language.value = (command.typed[0] ?? others[0])?.language ?? navigator.language.split("-")[0];
  const body = [
    element("label", { for: "phrases" }, "What people will say, one phrase on each line"),
    texts,
    element("label", { for: "language" }, "Language, such as en, de or ar"),
    language,
    element("datalist", { id: "languages" }, Object.entries(library.languages).map(([code, name]) => new Option(name, code))),
    element("p", { class: "hint" }, "It needs no recording, but is heard more surely with some."),
  ];
  while ((await ask(`Type ${title}`, body, { Save: "primary", Cancel: "" })) === "Save") {
    if (await act("type", { command: command.name, texts: texts.value.split("\n"), language: language.value })) return;
  }
}

async function play(take, title) {
  const file = element("p", { class: "hint" }, element("bdi", {}, take.file));
  const pressed = await ask(title, [player(`api/takes/${take.id}`), file], { Close: "primary", "Delete take": "danger" });
  if (pressed === "Delete take") remove([take], title.replace(/^T/, "t"));
}

async function edit(command) {
  const options = Object.entries(RULES).map(([value, [, text]]) =>
    element("option", { value, selected: value === (command.rule ?? "") && "" }, text),
  );
  const select = element("select", { id: "rule" }, options);
  const body = [
    element("label", { for: "rule" }, "When the robot acts on it"),
    select,
    element("p", { class: "hint" }, "This counts from the next training. A priority command is no emergency stop."),
  ];
  const pressed = await ask(quoted(command.name), body, { Save: "primary", Cancel: "", "Delete command": "danger" });
  if (pressed === "Save") act("rule", { command: command.name, rule: select.value || null });
  if (pressed === "Delete command") {
    const takes = command.takes.length ? ` and its ${counted(command.takes.length, "take")}` : "";
    const heeded = command.known ? ". The robot acts on it until the next training" : "";
    remove(command.takes, `${quoted(command.name)}${takes}${heeded}`, command.name, command.typed);
  }
}

function takeButtons({ name, takes }, title) {
  const groups = new Map();
  for (const take of takes) groups.set(take.person, [...(groups.get(take.person) ?? []), take]);
  if (takes.length > SHOWN_TAKES && !unfolded.has(name)) {
    const click = () => {
      unfolded.add(name);
      showTeach(library);
      focusKey(takes[0].id);
    };
    return element("button", { click, "data-key": `unfold ${name}` }, `Show ${takes.length} takes`);
  }
  return [...groups].map(([person, own]) => {
    const buttons = own.map((take, index) => {
      const label = `Take ${index + 1} of ${title}${person ? ` by ${quoted(person)}` : ""}`;
      const attributes = { class: "play", "data-key": take.id, "aria-label": `Play: ${label}` };
      return element("button", { ...attributes, click: () => play(take, label) }, `${index + 1}`);
    });
    return element("div", {}, (person || groups.size > 1) && element("bdi", { class: "hint" }, person ?? "No name"), buttons);
  });
}

function standing({ takes, typed, known, learned, changed }) {
  if (learned && !takes.length) return ["No takes here", ""];
  if (known) return learned === takes.length && !changed ? ["Learned", "good"] : ["Changed", "warn"];
  if (takes.length < ENOUGH_TAKES && !typed.length) return [`Needs ${counted(ENOUGH_TAKES - takes.length, takes.length ? "more take" : "take")}`, ""];
  return ["Ready to train", "warn"];
}

function row(command) {
  const other = Object.hasOwn(SPECIAL, command.name) && SPECIAL[command.name];
  const title = titleOf(command);
  const own = command.takes.filter((take) => take.person === ($("#person").value || null)).length;
  const count = Math.max(1, ENOUGH_TAKES - own);
  const pills = other ? [["Optional", ""]] : [standing(command), [RULES[command.rule ?? ""][0], ""]];
  const button = (text, label, style, click) =>
    element("button", { class: style, "data-key": `${text} ${command.name}`, "aria-label": label, click }, text);
  const urgent = !other && !command.known && !command.typed.length && command.takes.length < ENOUGH_TAKES;
  return element(
    "li",
    {},
    element(
      "div",
      { class: "row" },
      element(
        "div",
        { class: "title" },
        element("h3", {}, element("bdi", {}, other ? other[0] : command.name)),
        pills.map(([text, style]) => text && element("span", { class: `pill ${style}` }, text)),
      ),
      !other && button("Edit", `Edit ${title}`, "quiet", () => edit(command)),
      button("Type", `Type ${title}`, "quiet", () => type(command, title)),
      button("Record", `Record ${title}`, urgent ? "record primary" : "record", () => record(command.name, title, count)),
    ),
    command.takes.length > 0 && element("div", { class: "takes" }, takeButtons(command, title)),
    command.typed.length > 0 && element("p", { class: "hint" }, `Typed: ${command.typed.map(({ text }) => quoted(text)).join(", ")}`),
    other && !isTaught(command) && element("p", { class: "hint" }, other[1]),
  );
}

export function showTeach(latest) {
  if (!(library = latest)) return;
  const { people, commands, other, filler } = library;
  const select = $("#person");
  const chosen = people.includes(wanted.person) ? wanted.person : select.value;
  if (chosen === wanted.person) delete wanted.person;
  refill(select, people, () => [new Option("No name", ""), ...people.map((name) => new Option(name, name))]);
  select.value = people.includes(chosen) ? chosen : "";

  $("#first-steps").hidden = commands.length > 0;
  refill($("#commands"), [commands, other, filler, select.value, unfolded.size], () =>
    [...commands, ...[filler, other].filter((each) => commands.length || isTaught(each))].map(row),
  );
  showLines($("#folder-problems"), library.problems);
  if ([...commands, other].some((command) => command.name === wanted.command)) {
    focusKey(`Record ${wanted.command}`);
    delete wanted.command;
  }
}
