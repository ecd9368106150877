// The button that switches between the light theme and the dark one.

import { find } from "./dom.js";

const [button, root] = [find("#theme"), document.documentElement];
const system = matchMedia("(prefers-color-scheme: dark)");
const other = () => ((root.dataset.theme ?? (system.matches ? "dark" : "light")) === "dark" ? "light" : "dark");
const label = () => (button.textContent = other() === "dark" ? "Dark theme" : "Light theme");
if (localStorage.theme) root.dataset.theme = localStorage.theme;
button.addEventListener("click", () => {
  localStorage.theme = root.dataset.theme = other();
  label();
});
system.addEventListener("change", label);
label();
