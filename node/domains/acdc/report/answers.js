// Several models' replies to one question.
import { drawEmpty, el, fillIfChanged, format, nodeName } from "../../../report/frame/index.js";
import { chosen, drawCaption, drawOption, onPage } from "./selection.js";
import { clip, modelLabel } from "./widgets.js";

const VERDICTS = { true: ["✓ right", "good"], false: ["✗ wrong", "bad"], null: ["not graded", "muted"] };

function sourceOf({ kind, benchmark, served }) {
  if (kind === "reported") return ["reported", "Nodes' samples"];
  if (served) return [`generations ${benchmark}`, `${clip(benchmark, 16)} by generation`];
  return benchmark ? [`benchmark ${benchmark}`, clip(benchmark, 24)] : ["verified", "Evaluation"];
}

function card(reply, served = []) {
  const { generation, author, by, text, solved } = reply;
  const [verdict, colour] = VERDICTS[solved];
  const origin = [
    generation === -1 && "seed",
    author && `generation ${format.count(generation)} of ${nodeName(author)}`,
    by && by !== author && `run by ${nodeName(by)}`,
    served.length > 0 && `in the task force at generation ${served.map(format.count).join(", ")}`,
  ];
  return el(
    "article.reply",
    { style: { "--verdict": `var(--${colour})` } },
    el("header", modelLabel(reply), el("strong", verdict)),
    el("p.note", origin.filter(Boolean).join(", ")),
    text.trim() ? el("p.quoted", text.trim()) : el("p.quoted.muted", "The reply was empty."),
  );
}

onPage(({ data }) => {
  const source = drawOption("replies", "source", "Replies from", data.answers.map(sourceOf));
  const set = data.answers.find((each) => sourceOf(each)[0] === source);
  const questions = set?.questions ?? [];
  // A live page may bring a better first question, and must not take this one from its reader.
  chosen.question = (questions.find(({ id }) => id === chosen.question) ?? questions[0])?.id;
  const names = questions.map(({ id, name }, index) => [id, questions.length > 5 ? `${index + 1}. ${clip(name, 50)}` : `${index + 1}`]);
  const id = drawOption("replies", "question", "Question", names);
  const question = questions.find((each) => each.id === id);
  drawCaption("replies", set?.kind, source === "reported" && "Each breeder shares a few replies from each generation that it keeps.", set?.served && "The general seed, and members of the task force as it stood at each generation.");
  if (!question) return drawEmpty("replies", "No breeder has shared a reply yet. An evaluation also brings replies.");
  fillIfChanged(
    "replies",
    el("div.question", el("p.quoted", question.text || question.name), question.reference && el("p.note", "Answer: ", el("bdi", question.reference))),
    el("div.replies", question.replies.map((reply) => card(reply, set.served?.[reply.model]))),
  );
});
