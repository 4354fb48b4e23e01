"use strict";
// The page holds every row, folded by namespace. This takes them out of it, and adds the tabs, filters and sorting.
// Text from the cluster only ever goes through textContent.

const firstRows = 50;
const tables = [...document.querySelectorAll(".listing")].map((box) => {
  const rows = [];
  for (const row of box.querySelectorAll(".all tbody tr")) {
    const cells = [...row.cells].map((cell) => cell.textContent.trim());
    const values = [...row.cells].map((cell, at) => Number(cell.dataset.value ?? (cells[at].replaceAll(",", "") || -1)));
    const { namespace } = row.closest("details").dataset;
    rows[row.dataset.at] = { cells, values, namespace, text: cells.join(" ").toLowerCase() };
  }
  box.querySelector(".all").remove();
  const columns = [...box.querySelectorAll("th")].map((heading) => [heading.textContent, heading.className]);
  return { box, rows, columns, body: box.querySelector("tbody"), hasPods: columns.some(([, kind]) => kind === "pod") };
});
const [controls, tabs, namespace, search] = ["controls", "tabs", "namespace", "search"].map((id) =>
  document.getElementById(id),
);
const byName = new Intl.Collator("en", { numeric: true }).compare;
let current = tables[0];

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function figure(number) {
  return number.toLocaleString("en");
}

function choose(chosen) {
  current = chosen;
  for (const table of tables) {
    table.tab.setAttribute("aria-pressed", table === chosen);
    table.box.classList.toggle("behind", table !== chosen);
  }
  namespace.disabled = !chosen.hasPods;
}

// A row matches if each word is in one of its cells. Only lists of pods have namespaces.
function filter(table) {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const wanted = table.hasPods ? namespace.value : "";
  table.found = table.rows.filter((row) => (!wanted || row.namespace === wanted) && words.every((word) => row.text.includes(word)));
  table.tab.lastChild.textContent = figure(table.found.length);
  table.body.replaceChildren();
  extend(table, firstRows);
}

function find() {
  tables.forEach(filter);
  const open = tables.filter((table) => table.found.length && (!namespace.value || table.hasPods));
  choose(current.found.length ? current : (open[0] ?? current));
}

function extend(table, count) {
  const { body, found, columns, box } = table;
  for (const { cells } of found.slice(body.children.length, body.children.length + count)) {
    const row = body.appendChild(element("tr"));
    columns.forEach(([title, kind], at) => (row.appendChild(element("td", cells[at], kind)).dataset.title = title));
  }
  const total = table.rows.length;
  const shown = `${figure(body.children.length)} of ${figure(found.length)}`;
  const filtered = found.length < total ? ` that match, among ${figure(total)}` : "";
  box.querySelector("[role=status]").textContent = found.length ? shown + filtered : total ? "Nothing matches." : "None.";
  box.querySelector(".foot button").hidden = body.children.length === found.length;
}

// Figures start with the largest, and names with the first.
function sort(table, heading) {
  const at = heading.cellIndex;
  const numeric = table.columns[at][1] === "number";
  const was = heading.getAttribute("aria-sort");
  const ascending = was ? was === "descending" : !numeric;
  const order = (one, other) => (numeric ? one.values[at] - other.values[at] : byName(one.cells[at], other.cells[at]));
  table.rows.sort((one, other) => (ascending ? 1 : -1) * order(one, other));
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  filter(table);
}

for (const table of tables) {
  const { box } = table;
  table.tab = tabs.appendChild(element("button", `${box.querySelector("h2").textContent} `));
  table.tab.append(element("span"));
  table.tab.addEventListener("click", () => choose(table));
  box.querySelector(".foot button").addEventListener("click", () => extend(table, 4 * firstRows));
  for (const heading of box.querySelectorAll("th")) {
    heading.replaceChildren(element("button", heading.textContent));
    heading.addEventListener("click", () => sort(table, heading));
  }
}
const namespaces = new Set(tables.flatMap((table) => table.rows.map((row) => row.namespace)).filter(Boolean));
for (const name of [...namespaces].sort(byName)) namespace.append(element("option", name));
namespace.hidden = namespaces.size < 2;
namespace.addEventListener("change", find);
search.addEventListener("input", find);
// After Back, the browser puts the controls as they were, and sends no event for that.
addEventListener("pageshow", () => setTimeout(find));
controls.hidden = false;
document.body.classList.add("scripted");
find();

const resources = document.querySelector("#resources");
if (resources) {
  const [buttons, charts] = [[...resources.children], document.querySelectorAll(".chart")];
  resources.hidden = false;
  for (const chosen of buttons) {
    chosen.addEventListener("click", () =>
      buttons.forEach((button, index) => {
        button.setAttribute("aria-pressed", button === chosen);
        charts[index].hidden = button !== chosen;
      }),
    );
  }
}
