// Giving a task to a colleague, or back to its lane.
import { actions, button, heading, joined, make, notice } from "../elements.js";
import { callTool, newRequestId, tellModel } from "../host.js";
import { backButton } from "../navigation.js";
import { show } from "../stage.js";
import { say, subjectOf } from "../words.js";

export function handOver(task) {
  const { taskId } = task;
  const isHeld = Boolean(task.reservedBy || task.assignedTo);
  const field = {
    key: "to",
    type: "string",
    kind: "text",
    label: say("An wen?", "To whom?"),
    required: !isHeld,
    hint:
      isHeld &&
      say("Ohne Namen geht sie an die ganze Lane zurück.", "With no name, it goes back to its whole lane."),
  };
  // Namesakes are offered as "name (id)", and only the id tells them apart.
  let namesakes = [];
  // Sending this form again is a repeat, and opening it anew is not.
  const formId = newRequestId();

  async function send(values) {
    const name = values.to?.trim();
    const to = namesakes.includes(name) ? name.match(/.* \((.+)\)$/)[1] : name;
    const call = { taskIds: [taskId], requestId: `${formId} ${to ?? ""}`, ...(to ? { to } : {}) };
    const result = await callTool("hand-over-usertasks", call);
    const row = result.facts.results?.[0];
    if (!row) return result;
    if (!["done", "duplicate"].includes(row.outcome))
      return { facts: row, message: row.error ?? row.message };
    tellModel(`The user handed a task over in the chat.\n${JSON.stringify(row)}`);
    const moved = row.reservedBy
      ? say(`Die Aufgabe liegt jetzt bei ${row.reservedBy}.`, `The task is now with ${row.reservedBy}.`)
      : say("Die Aufgabe liegt wieder bei der ganzen Lane.", "The task is back with its whole lane.");
    const now = row.duplicate
      ? say("Sie hatten die Aufgabe schon übergeben.", "You had already handed the task over.")
      : moved;
    show(
      heading(task.name, joined(task.processModelId, task.lane)),
      notice("good", now, task.subject && make("p.label", {}, subjectOf(task))),
      actions(backButton("inbox", "secondary")),
    );
  }

  function remedy({ facts: { code, candidates = [] } }, submit) {
    if (code === "ambiguous_name") namesakes = candidates;
    const choose = (candidate) =>
      button("secondary", say(`An ${candidate} geben`, `Give to ${candidate}`), ({ target }) => {
        target.closest(".side").querySelector("input").value = candidate;
        submit();
      });
    return candidates.length > 0 && actions(candidates.map(choose));
  }

  const [title, label] = [say("Übergeben", "Hand over"), say("Aufgabe übergeben", "Hand the task over")];
  return { key: `hand over ${taskId}`, title, label, fields: [field], send, remedy };
}
