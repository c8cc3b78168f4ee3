for (const table of document.querySelectorAll("table.sortable")) {
  const body = table.tBodies[0];
  let shown = Number(table.dataset.shown);
  const fold = () => [...body.rows].forEach((row, place) => (row.hidden = place >= shown));

  for (const heading of table.tHead.rows[0].cells) {
    const sort = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of heading.parentNode.cells) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const keyOf = (row) => {
        const cell = row.cells[heading.cellIndex];
        return heading.classList.contains("n") ? cell.dataset.value : cell.textContent || undefined;
      };
      const asNumber = (key) => Number(key.replace("inf", "Infinity"));
      const rows = [...body.rows].map((row) => [keyOf(row), row]);
      // Empty cells come last in either direction.
      rows.sort(([a], [b]) =>
        a === undefined || b === undefined
          ? (a === undefined) - (b === undefined)
          : sign * (asNumber(a) - asNumber(b) || a.localeCompare(b, undefined, { numeric: true })),
      );
      body.append(...rows.map(([, row]) => row));
      fold();
    };
    heading.tabIndex = 0;
    heading.addEventListener("click", sort);
    heading.addEventListener("keydown", (event) => event.key === "Enter" && sort());
  }

  if (body.rows.length > shown + 2) {
    const button = document.createElement("button");
    button.textContent = `Show all ${body.rows.length.toLocaleString("en")}`;
    button.addEventListener("click", () => {
      shown = Infinity;
      fold();
      button.remove();
    });
    table.parentNode.after(button);
    fold();
  } else {
    shown = Infinity;
  }
}

for (const form of document.querySelectorAll("#costs")) {
  const thresholds = JSON.parse(form.dataset.thresholds);
  const percent = (share) => `${Math.round(100 * share)}%`;
  const answer = () => {
    const [miss, alarm] = [form.miss.valueAsNumber, form.alarm.valueAsNumber];
    const best = alarm / (alarm + miss);
    const distance = (row) => Math.abs(row[0] - best);
    const [, called, found, right] = thresholds.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    form.querySelector("output").textContent =
      miss > 0 && alarm > 0
        ? `Call a row from ${best.toPrecision(2)}: that is about ${percent(called)} of the rows and ` +
          `${percent(found)} of the positives, and ${percent(right)} of the calls are right.`
        : "";
  };
  form.addEventListener("input", answer);
  form.hidden = false;
  answer();
}
