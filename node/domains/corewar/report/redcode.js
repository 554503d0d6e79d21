// Redcode with its comments and opcodes set apart.
import { el } from "../../../report/frame/index.js";

const OPCODE = /\b((?:dat|mov|add|sub|mul|div|mod|jmp|jmz|jmn|djn|spl|slt|cmp|seq|sne|nop|ldp|stp|org|end|equ|for|rof|pin)\b(?:\.\w+)?)/i;

export function highlight(line) {
  const [, code, comment] = line.match(/^([^;]*)(.*)$/s);
  return [code.split(OPCODE).map((part, index) => (index % 2 ? el("b", part) : part)), comment && el("i", comment)];
}
