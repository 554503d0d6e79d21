// A page with charts loads Plotly as a classic script, ahead of its modules.
declare const Plotly: Record<"react" | "redraw" | "purge", (plot: HTMLElement, ...rest: unknown[]) => Promise<void>>;
