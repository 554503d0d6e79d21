"""Warriors written by an LLM."""

from collections import deque
from dataclasses import replace
from functools import partial

from anyio import to_thread

from backends import Backend, Message, Prompt
from corewar.redqueen import prompts
from corewar.redqueen.attempt import INVALID, Attempt, Request
from corewar.redqueen.payloads import MAX_SOURCE_BYTES
from corewar.redqueen.settings import AXES, Settings, assemble_alone
from gossip.payload import to_label
from operators.llm import ask


class LlmOperator:
    runs_ahead = True

    def __init__(self, backend: Backend, settings: Settings) -> None:
        self.label = to_label(backend.label)
        self.concurrency = backend.concurrency
        self._backend = backend
        self._settings = settings
        self._rules = settings.core()
        self._system = prompts.fill(settings.prompts.system, settings.rules.model_dump())
        self._repairs: deque[tuple[Prompt, list[str]]] = deque()

    async def propose(self, request: Request) -> Attempt:
        if self._repairs:
            operator, (prompt, parents) = "repair", self._repairs.popleft()
        else:
            operator, parents = ("mutate", [request.parent.id]) if request.parent else ("new", [])
            # This assembles the parent's source, which a stranger may have made slow.
            prompt = await to_thread.run_sync(self._prompt, request, abandon_on_cancel=True)

        answer = await ask(self._backend, prompt, partial(assemble_alone, rules=self._rules))
        source = answer.text if len(answer.text.encode()) <= MAX_SOURCE_BYTES else ""
        if answer.failure == INVALID and self._settings.repair and source and operator != "repair":
            self._repairs.append((self._repair_prompt(prompt, source, answer.error), parents))
        return Attempt(
            operator=operator,
            model=to_label(answer.reply.model) or self.label,
            parents=parents,
            code=answer.value.to_bytes() if answer.value else b"",
            source=source,
            failure=answer.failure or "",
            error=to_label(answer.error),
            cost=answer.reply.cost,
        )

    def _prompt(self, request: Request) -> Prompt:
        templates, parent = self._settings.prompts, request.parent
        text = templates.new
        if parent:
            source = parent.solution.candidate.trusted_source(self._rules)
            text = prompts.fill(templates.mutate, {"source": source.strip()})
        if parent and self._settings.feedback:
            measures = zip(AXES[self._settings.measures], parent.solution.measures, strict=True)
            values = {
                "fitness": f"{parent.fitness:.3f}",
                "opponents": len(request.opponents),
                "measures": ", ".join(f"{axis} {value:.4g}" for axis, value in measures),
            }
            text += "\n" + prompts.fill(templates.feedback, values)
        return Prompt(
            self._system,
            (Message("user", text),),
            grammar=prompts.grammar(self._rules.length),
            seed=request.seed % 2**31,
        )

    def _repair_prompt(self, prompt: Prompt, source: str, error: str) -> Prompt:
        complaint = prompts.fill(self._settings.prompts.repair, {"error": error})
        turns = Message("assistant", f"```redcode\n{source}\n```"), Message("user", complaint)
        return replace(prompt, messages=(*prompt.messages, *turns))
