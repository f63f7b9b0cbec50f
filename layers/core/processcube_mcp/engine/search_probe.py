"""Whether the engine's search of tokens can be relied on."""

import re
from contextlib import suppress
from dataclasses import dataclass

from processcube_mcp.engine.client import Engine
from processcube_mcp.engine.errors import EngineRefusal
from processcube_mcp.engine.models import Instance
from processcube_mcp.json_values import as_json

# Beside another text, it shows that one of several is enough.
NOWHERE = "in-no-payload"


@dataclass
class SearchProbe:
    """It outlasts a request, and asks again until it has seen the search work."""

    works: bool = False
    ignores_case: bool = False

    async def finds(self, part: str, engine: Engine) -> bool:
        if not (self.ignores_case or (self.works and part.isdigit())):
            with suppress(EngineRefusal):
                # Nearly every payload holds a quotation mark.
                samples = (await engine.instances(in_payload=[NOWHERE, '"'])(0, 1)).items
                self.works = bool(samples)
                if samples and not part.isdigit():
                    self.ignores_case = await _finds_in_other_case(samples[0], engine)
        return self.ignores_case or (self.works and part.isdigit())


async def _finds_in_other_case(sample: Instance, engine: Engine) -> bool:
    keys = re.findall(r'"[ !#-\[\]-~]+":', text := as_json(sample.payload))
    if not (other := next((key.swapcase() for key in keys if key.swapcase() not in text), None)):
        return False
    page = await engine.instances(ids=[sample.id], in_payload=[other])(0, 1)
    return any(each.id == sample.id for each in page.items)
