import { $, act, ask, element, percent, player, quoted, refill, request, sentence, setText, toast } from "./parts.js";
import { person } from "./record.js";

let library = null;

const age = (s) => (s < 5 ? "now" : s < 60 ? `${s} s ago` : s < 3600 ? `${Math.floor(s / 60)} min ago` : `${Math.floor(s / 3600)} h ago`);
const titleOf = (name) => (name === library.other.name ? "something to ignore" : quoted(name));

async function correct(moment) {
  let source;
  try {
    source = URL.createObjectURL(await (await request(`moments/${moment.number}`)).blob());
  } catch (error) {
    return toast(`${sentence(error.message)}.`);
  }
  const select = element("select", { id: "meant" }, new Option("No command: ignore things like it", library.other.name));
  select.append(...library.commands.map(({ name }) => new Option(name, name, false, !moment.accepted && name === moment.command)));
  const by = person();
  const body = [
    player(source),
    element("label", { for: "meant" }, "What was it really?"),
    select,
    element("p", { class: "hint" }, `It becomes a take${by ? ` by ${quoted(by)}` : ""}, and counts from the next training.`),
  ];
  const title = `${moment.accepted ? "Taken for" : "Nearly"} ${quoted(moment.command)}`;
  const pressed = await ask(title, body, { "Save as a take": "primary", Cancel: "" });
  URL.revokeObjectURL(source);
  const take = pressed === "Save as a take" && (await act("correct", { number: moment.number, command: select.value, person: by }));
  if (take) toast(`Saved as ${titleOf(select.value)}.`, () => act("delete", { ids: [take.id] }));
}

function row(moment) {
  const parts = Object.entries(moment.streams)
    .filter(([, { best }]) => best)
    .map(([stream, { best, weight }]) => `${stream} ${percent(weight)}${best === moment.command ? "" : ` for ${quoted(best)}`}`);
  const reason = moment.accepted ? `Confidence ${moment.confidence.toFixed(2)}` : sentence(moment.reason);
  const text = moment.accepted ? "Wrong?" : "Meant it?";
  const attributes = { "data-key": `moment ${moment.number}`, "aria-label": `${text} ${quoted(moment.command)}` };
  return element(
    "li",
    {},
    element(
      "div",
      {},
      element(
        "p",
        { class: "title" },
        element("strong", {}, element("bdi", {}, moment.command)),
        element("span", { class: `pill ${moment.accepted ? "good" : "warn"}` }, moment.accepted ? "Accepted" : "Near miss"),
        element("span", { class: "age hint" }),
      ),
      element("p", { class: "hint" }, [reason, ...parts].join(" · ")),
      moment.taken_as && element("p", { class: "hint" }, `Saved as ${titleOf(moment.taken_as)}`),
    ),
    moment.held && !moment.taken_as && element("button", { ...attributes, click: () => correct(moment) }, text),
  );
}

export function showMoments({ moments }, latest) {
  library = latest;
  $("#no-moments").hidden = moments.length > 0;
  $("#moments").hidden = !moments.length;
  refill($("#moments"), moments.map(({ number, held, taken_as }) => [number, held, taken_as]), () => moments.map(row));
  document.querySelectorAll("#moments .age").forEach((node, index) => setText(node, age(moments[index].age_s)));
}
