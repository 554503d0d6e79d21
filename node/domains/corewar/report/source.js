// Redcode as text, with its comments and opcodes set apart, and what changed between two sources.
"use strict";

{
  const { el } = Report;
  const OPCODE = /\b((?:dat|mov|add|sub|mul|div|mod|jmp|jmz|jmn|djn|spl|slt|cmp|seq|sne|nop|ldp|stp|org|end|equ|for|rof|pin)\b(?:\.\w+)?)/i;
  const MAX_COMPARED = 500; // lines

  function line(text, change = "same") {
    const [, code, comment] = text.match(/^([^;]*)(.*)$/s);
    const words = code.split(OPCODE).map((part, index) => (index % 2 ? el("b", part) : part));
    return el({ same: "span", added: "ins", removed: "del" }[change], words, comment && el("i", comment), "\n");
  }

  /** Each line of both, as [text, change], by their longest common subsequence. */
  function compare(before, after) {
    const common = Array.from({ length: before.length + 1 }, () => new Uint16Array(after.length + 1));
    for (let i = before.length - 1; i >= 0; i--) {
      for (let j = after.length - 1; j >= 0; j--) {
        common[i][j] = before[i] === after[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
      }
    }
    const lines = [];
    for (let i = 0, j = 0; i < before.length || j < after.length; ) {
      if (before[i] === after[j]) lines.push([after[j++], "same"]), i++;
      else if (i < before.length && (j === after.length || common[i + 1][j] >= common[i][j + 1])) lines.push([before[i++], "removed"]);
      else lines.push([after[j++], "added"]);
    }
    return lines;
  }

  const block = (lines) => el("pre.redcode", { tabindex: 0, "data-key": "source" }, lines);

  CoreWar.source = (source) => block(source.split("\n").map((text) => line(text)));

  CoreWar.changes = (before, after) => {
    const [old, now] = [before.split("\n"), after.split("\n")];
    if (Math.max(old.length, now.length) > MAX_COMPARED) return el("p.empty", "These sources are too long to compare.");
    return block(compare(old, now).map((each) => line(...each)));
  };
}
