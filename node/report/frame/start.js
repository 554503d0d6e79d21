// Runs last: draws the page's own data, and lists its sections.
import { byId, el, fill, showData } from "./index.js";

showData(JSON.parse(byId("data").textContent));

const link = (heading) => el("a", { href: `#${heading.closest("section").id}` }, heading.textContent);
fill("nav", [...document.querySelectorAll("section[id]:not([hidden]) h2")].map(link));
