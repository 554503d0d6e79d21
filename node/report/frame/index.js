// What a section draws with.
export * from "./chart.js";
export * from "./elements.js";
export * from "./names.js";
export * from "./table.js";
export * from "./theme.js";
