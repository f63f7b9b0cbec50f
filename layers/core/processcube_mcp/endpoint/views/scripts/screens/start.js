// A process's start form, and what follows it. Sending is a call of start-process like any other.
import { actions, button, heading, make, notice } from "../elements.js";
import { valueInWords } from "../forms/fields.js";
import { draft, forgetDraft, formElement, plainValues } from "../forms/form.js";
import { callTool, newRequestId, tellModel } from "../host.js";
import { backButton, buttonTo } from "../navigation.js";
import { outcomeOf, progressButton, receipt } from "../parts/progress.js";
import { show } from "../stage.js";
import { say } from "../words.js";

const STARTS = "processcube/starts";

export const startScreen = {
  tool: "describe-process",
  fits: (facts) => "startable" in facts,
  needs: STARTS,
  id: "processModelId",
  draw,
};

const titleOf = (process) => process.name ?? process.processModelId;

function draw({ facts: process, meta }, visit) {
  const starts = meta[STARTS] ?? [];
  const place = make("div");
  const choose = (start) => place.replaceChildren(startForm(process, start, visit));
  const option = (start) =>
    make(
      "label.option",
      {},
      make("input", { type: "radio", name: "start", onchange: () => choose(start) }),
      start.name,
    );
  if (starts.length === 1) choose(starts[0]);
  show(
    backButton("processes"),
    heading(titleOf(process)),
    process.documentation && make("p.prose", {}, process.documentation),
    starts.length > 1 &&
      make(
        "fieldset.field",
        {},
        make("legend.label", {}, say("Womit beginnt es?", "How does it begin?")),
        make("div.options", {}, starts.map(option)),
      ),
    starts.length
      ? place
      : notice(
          "plain",
          say("Dieser Prozess lässt sich hier nicht starten.", "You cannot start this process here."),
        ),
  );
}

function startForm(process, form, visit) {
  const { processModelId } = process;
  const key = JSON.stringify([processModelId, form.id]);
  // A form has one id however often it is sent, so it starts one case at most.
  let requestId = newRequestId();

  async function check(proposed) {
    const { meta } = await callTool("describe-process", { processModelId, proposed, forView: true });
    return meta[STARTS]?.find(({ id }) => id === form.id)?.faults;
  }

  async function send({ values, clear }) {
    // A start cannot be told to leave a default out.
    if (clear.length)
      return {
        facts: { faults: clear.map((field) => ({ field, rules: [{ name: "required", arguments: [] }] })) },
      };
    const result = await callTool("start-process", {
      processModelId,
      startEventId: form.id,
      payload: values,
      requestId,
    });
    // A deployer's hook may have answered in the engine's place.
    if (result.failed || result.meta["processcube/notDone"] || !result.facts.processInstanceId) return result;
    forgetDraft(key);
    showStarted(process, form, plainValues(form, values), result, visit);
  }

  const remedy = ({ facts }, submit) =>
    facts.code === "request_id_used" &&
    button("secondary", say("Trotzdem einen weiteren starten", "Start another anyway"), () => {
      requestId = newRequestId();
      submit();
    });

  return draft(key, form, () => formElement(form, { label: say("Starten", "Start"), check, send, remedy }));
}

function showStarted(process, form, entered, { facts, message }, visit) {
  const told = { processModelId: process.processModelId, entered, ...outcomeOf(facts) };
  tellModel(
    `The user started a process in the chat. Do not start it again. ${message}\n${JSON.stringify(told)}`,
  );
  const entries = form.fields
    .filter(({ key }) => key in entered)
    .map((field) => `${field.label ?? field.key}: ${valueInWords(field, entered[field.key])}`);
  show(
    backButton("processes"),
    heading(titleOf(process)),
    receipt(facts, say("Der Vorgang wurde gestartet.", "The case was started."), [
      make("p.preview", {}, entries.join(" · ")),
    ]),
    actions(
      progressButton(facts),
      buttonTo("secondary", say("Weiteren starten", "Start another"), {
        ...visit,
        args: { processModelId: process.processModelId },
      }),
    ),
  );
}
