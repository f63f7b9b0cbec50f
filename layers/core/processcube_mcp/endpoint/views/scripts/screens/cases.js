// The cases that the person may follow.
import { heading, notice } from "../elements.js";
import { backButton } from "../navigation.js";
import { tile, tiles } from "../parts/figures.js";
import { filterBar, filtersOf } from "../parts/filters.js";
import { pagedList } from "../parts/lists.js";
import { caseRow } from "../parts/progress.js";
import { show } from "../stage.js";
import { amountInWords, say } from "../words.js";

const OFFERS = [
  ["startedByMe", true],
  ["state", "running"],
  ["state", "finished"],
  ["state", "error"],
];

const title = () => say("Vorgänge", "Cases");

export const casesScreen = {
  tool: "query-process-instances",
  fits: (facts) => facts.processInstances,
  title,
  draw,
};

async function draw(result, visit) {
  const list = await pagedList(result, visit, {
    itemsOf: (facts) => facts.processInstances,
    id: "processInstanceId",
    rowOf: caseRow,
  });
  const empty = filtersOf(visit).length
    ? say("Kein Vorgang passt zu diesem Filter.", "No case matches this filter.")
    : say("Es gibt noch keine Vorgänge.", "There are no cases yet.");
  const { withoutKey = 0, notANumber = 0, severalValues = 0 } = result.facts;
  const leftOut = withoutKey + notANumber + severalValues;
  show(
    backButton(),
    heading(title(), "", list.count),
    filterBar(visit, { search: say("Vorgänge durchsuchen", "Search cases"), offers: OFFERS }),
    list.caveat,
    result.facts.olderCasesLeftOut &&
      notice(
        "plain",
        say("Es kann ältere Vorgänge geben, die passen.", "There may be older cases that match."),
      ),
    "sum" in result.facts &&
      tiles(
        tile(amountInWords(result.facts.sum), say(`Summe von ${visit.args.sum}`, `Sum of ${visit.args.sum}`)),
      ),
    leftOut > 0 &&
      notice(
        "plain",
        say(
          `Vorgänge, die mangels eindeutiger Zahl nicht in der Summe sind: ${leftOut}.`,
          `Cases that are not in the sum, for lack of one clear number: ${leftOut}.`,
        ),
      ),
    list.isEmpty ? notice("plain", empty) : list.elements,
  );
  list.restorePlace();
}
