import js from "@eslint/js";

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default [
  js.configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc checks this, and knows the browser's names
      "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property, message: "Strangers' text must stay text. Use el()." }))],
      "no-restricted-syntax": ["error", { selector: "ImportExpression", message: "The page holds only the modules that are imported statically." }],
      "no-eval": "error",
      "no-new-func": "error",
      "no-sequences": "error",
      "no-var": "error",
      "prefer-const": "error",
      eqeqeq: "error",
    },
  },
];
