"""Putting one question to the saved task force."""

from acdc.errors import AcdcError
from acdc.evaluation.answering import open_answerer
from acdc.evaluation.picking import Entry, NoVerdictError, Picker
from acdc.evaluation.session import Session
from acdc.evaluation.summary import Part, Pick
from acdc.evaluation.weights import Sources
from acdc.tasks.answers import stated_answer
from backends import BudgetError, Message, Prompt

_LEAST_TOKENS = 512  # an experiment's own limit may suit only its short tasks


class MemberReply(Part):
    model: str
    name: str
    reply: str
    answer: str


class Verdict(MemberReply):
    """The reply that was picked, and all of them."""

    pick: Pick
    reason: str
    replies: list[MemberReply]


async def ask(
    session: Session, sources: Sources, members: list[str], question: str, pick: Pick
) -> Verdict:
    settings = session.settings
    limit = session.config.max_tokens or max(settings.population.max_tokens, _LEAST_TOKENS)
    turn = Message("user", question)
    prompt = Prompt(settings.grading.subject_prompt, (turn,), max_tokens=limit, temperature=0)
    async with open_answerer(session, sources, held=len(sources.offers)) as answerer:
        failures = await answerer.answer({member: [prompt] for member in members})
    texts = {m: session.cache.get(answerer.key(m, prompt)) for m in members if m not in failures}
    if not texts:
        raise AcdcError(
            "No member of the task force could answer. Run `acdc-node evaluate` again, "
            "which gets their weights or chooses others."
        )
    replies = [
        MemberReply(model=m, name=session.name(m), reply=text, answer=stated_answer(text, question))
        for m, text in texts.items()
    ]
    picker, entries = Picker(session), [Entry(each.reply, each.answer) for each in replies]
    if pick == "reward":
        await picker.score_rewards((question, entry.reply) for entry in entries)
    try:
        choice = await picker.pick(pick, question, entries)
    except (BudgetError, NoVerdictError) as error:
        raise AcdcError(f"{error} With --pick vote, no judge is needed.") from None
    chosen = dict(replies[choice.index])
    return Verdict(**chosen, pick=pick, reason=choice.reason, replies=replies)
