"""The query graph's reader nodes, which only `ask` reaches."""

from proctor.ingest.images import open_image
from proctor.routing import drafts
from proctor.visual.pixels import sized_for
from proctor_graphs.parts import Parts
from proctor_graphs.query.gate import obstacle_to_pixels
from proctor_graphs.query.state import QueryState


class Reading:
    def __init__(self, parts: Parts) -> None:
        self._reader, self._prices = parts.reader, parts.prices

    def draft(self, state: QueryState) -> QueryState:
        """An answer from text alone. Usually it is also the final one."""
        return {"reply": self._read("draft", state)}

    def judge_answer(self, state: QueryState) -> QueryState:
        request, is_visual = state["request"], state["intent"].visual + state["intent"].which_picture > 0.5
        fault = drafts.judge_answer(state["reply"], request.question, state["packed"].evidence, is_visual)
        if fault is None:
            return {"wants_pixels": False}
        has_pictures = any(item.passage.size for item in state["packed"].quotes)
        obstacle = obstacle_to_pixels(request) or (None if has_pictures else "nothing_to_attach")
        return {"wants_pixels": obstacle is None, "reason": obstacle or fault}

    def answer(self, state: QueryState) -> QueryState:
        return {"reply": self._read("answer", state)}

    def _read(self, step: str, state: QueryState) -> str:
        request, side = state["request"], state["request"].policy.max_image_side
        pictures = [image.to_picture() for image in state.get("images", [])]
        if request.reader_sees:
            pictures += [
                sized_for(self._prices.image_rule(request.reader), open_image(own.data, side), side)
                for own in request.question.images
            ]
        prompt = drafts.prompt(state["question"], state["packed"].text, pictures)
        reply = self._reader.complete(step, prompt, system=drafts.INSTRUCTION)
        state["log"].calls.append(reply.call)
        return reply.text
