// Several models' replies to one question.
"use strict";

{
  const { el, fill, format } = Report;
  const VERDICTS = new Map([[true, ["✓ right", "good"]], [false, ["✗ wrong", "bad"]], [null, ["not graded", "muted"]]]);

  function sourceOf({ kind, benchmark, served }) {
    if (kind === "reported") return ["reported", "Nodes' samples"];
    if (served) return [`generations ${benchmark}`, `${Acdc.clip(benchmark, 16)} by generation`];
    return benchmark ? [`benchmark ${benchmark}`, Acdc.clip(benchmark, 24)] : ["verified", "Evaluation"];
  }

  function card(reply, served = []) {
    const { generation, author, by, text, solved } = reply;
    const [verdict, colour] = VERDICTS.get(solved);
    const origin = [
      generation === -1 && "seed",
      author && `generation ${format.count(generation)} of ${Report.nodeName(author)}`,
      by && by !== author && `run by ${Report.nodeName(by)}`,
      served.length > 0 && `in the task force at generation ${served.map(format.count).join(", ")}`,
    ];
    return el(
      "article.reply",
      { style: { "--verdict": `var(--${colour})` } },
      el("header", Acdc.modelChip(reply), el("strong", verdict)),
      el("p.note", origin.filter(Boolean).join(", ")),
      text.trim() ? el("p.quoted", text.trim()) : el("p.quoted.muted", "The reply was empty."),
    );
  }

  Acdc.figure(({ data }) => {
    const source = Acdc.option("replies", "source", "Replies from", data.answers.map(sourceOf));
    const set = data.answers.find((each) => sourceOf(each)[0] === source);
    const questions = set?.questions ?? [];
    // A live page may bring a better first question, and must not take this one from its reader.
    Acdc.chosen.question = (questions.find(({ id }) => id === Acdc.chosen.question) ?? questions[0])?.id;
    const names = questions.map(({ id, name }, index) => [id, questions.length > 5 ? `${index + 1}. ${Acdc.clip(name, 50)}` : `${index + 1}`]);
    const id = Acdc.option("replies", "question", "Question", names);
    const question = questions.find((each) => each.id === id);
    Acdc.caption("replies", set?.kind, source === "reported" && "Each breeder shares a few replies from each generation that it keeps.", set?.served && "The general seed, and members of the task force as it stood at each generation.");
    if (!question) return Report.empty("replies", "No breeder has shared a reply yet. An evaluation also brings replies.");
    const shown = el(
      "div",
      el("div.question", el("p.quoted", question.text || question.name), question.reference && el("p.note", "Answer: ", el("bdi", question.reference))),
      el("div.replies", question.replies.map((reply) => card(reply, set.served?.[reply.model]))),
    );
    if (!shown.isEqualNode(Report.byId("replies").firstChild)) fill("replies", shown);
  });
}
