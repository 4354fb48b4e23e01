"use strict";
// Text from the cluster only ever goes through textContent.

const PAGE = 50;
const { tables, texts } = JSON.parse(document.getElementById("data").textContent);
const lowered = texts.map((text) => text.toLowerCase());
const [tabs, search, columns, rows, shown, more] = ["tabs", "search", "columns", "rows", "shown", "more"].map((id) =>
  document.getElementById(id),
);
let found = tables.map((table) => table.rows);
let current = Math.max(0, found.findIndex((matches) => matches.length));

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function row(cells) {
  const made = element("tr");
  made.append(...cells);
  return made;
}

function figure(number) {
  return number.toLocaleString("en");
}

function onChoice(group, choose) {
  const buttons = [...group.children];
  buttons.forEach((button, chosen) =>
    button.addEventListener("click", () => {
      buttons.forEach((other, index) => other.setAttribute("aria-pressed", index === chosen));
      choose(chosen);
    }),
  );
}

// A row matches if each word is in one of its cells.
function find() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const hits = words.map((word) => lowered.map((text) => text.includes(word)));
  found = tables.map((table) => table.rows.filter((cells) => hits.every((hit) => cells.some((cell) => hit[cell]))));
  draw();
}

function draw() {
  found.forEach((matches, index) => (tabs.children[index].lastChild.textContent = figure(matches.length)));
  columns.replaceChildren(row(tables[current].columns.map(([title, kind]) => element("th", title, kind))));
  rows.replaceChildren();
  extend(PAGE);
}

function extend(count) {
  const kinds = tables[current].columns.map(([, kind]) => kind);
  const matches = found[current];
  const next = matches.slice(rows.children.length, rows.children.length + count);
  rows.append(...next.map((cells) => row(cells.map((cell, index) => element("td", texts[cell], kinds[index])))));
  const none = search.value.trim() ? "Nothing here matches." : "None.";
  shown.textContent = matches.length ? `${figure(rows.children.length)} of ${figure(matches.length)}` : none;
  more.hidden = rows.children.length === matches.length;
}

tables.forEach((table, index) => {
  const tab = element("button", `${table.title} `);
  tab.setAttribute("aria-pressed", index === current);
  tab.append(element("span"));
  tabs.append(tab);
});
onChoice(tabs, (chosen) => {
  current = chosen;
  draw();
});
search.addEventListener("input", find);
more.addEventListener("click", () => extend(4 * PAGE));
find();

const resources = document.querySelector("#use .switch");
if (resources) {
  const charts = document.querySelectorAll("#use .chart");
  onChoice(resources, (chosen) => charts.forEach((chart, index) => (chart.hidden = index !== chosen)));
}
