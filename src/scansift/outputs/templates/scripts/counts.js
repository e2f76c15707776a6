// The work that is left, and the counts that are also filters.

function filterButton(facet, value, icon, bar) {
  const chosen = view[facet] === value;
  const onclick = () => {
    byId("filters").ariaExpanded = false;
    show({ [facet]: chosen ? null : value });
  };
  const attributes = { class: "filter", name: `${facet} ${value}`, "aria-pressed": chosen, onclick };
  return el("button", attributes, icon, el("span", {}, value), bar, el("b", {}, number(tally[facet].get(value) ?? 0)));
}

function drawFilters() {
  const buttons = (facet, values) =>
    values.filter((value) => tally[facet].has(value) || value === view[facet]).map((value) => filterButton(facet, value, sign(value)));
  const toDo = [...buttons("blocking", [BLOCKING]), ...buttons("state", TO_DO)];
  redraw(byId("to-do"), toDo.length ? toDo : note("Nothing."));
  redraw(byId("others"), buttons("state", STATES.filter((state) => !TO_DO.includes(state))));
  redraw(byId("screenings"), buttons("screening", SCREENINGS));
  redraw(byId("export-states"), buttons("exportState", EXPORT_STATES));

  const most = Math.max(...tally.label.values());
  const labels = classes().filter((label) => tally.label.has(label) || label === view.label);
  redraw(byId("classes"), labels.map((label) => {
    const style = `width:${(100 * (tally.label.get(label) ?? 0)) / most}%;background:${classStyle(label).colour}`;
    return filterButton("label", label, classIcon(label), el("span", { class: "bar" }, el("span", { style })));
  }));
}

function drawWorkLeft() {
  const { toDo, decided, state } = tally;
  const total = counted(scans.length - (state.get("skipped") ?? 0), "scan");
  const unread = state.has("error") ? `, ${number(state.get("error"))} unreadable` : "";
  const headline = `${total}, ${toDo ? number(toDo) : "none"} to look at${unread}`;
  byId("headline").textContent = headline;
  document.title = `scansift: ${headline}`;
  Object.assign(byId("done"), { max: toDo + decided || 1, value: decided, hidden: toDo + decided === 0 });
  byId("keeping").textContent = source.keeping();
  byId("redo").hidden = steps.undone.length === 0;
  if (data.live) byId("teach").disabled = tally.chosen === 0;
  else byId("forget").hidden = !source.keeping();
}

function drawBulkButtons() {
  const open = isFiltered() && view.name === "scans" ? undecidedAmong(shown) : [];
  byId("bulk").hidden = open.length === 0;
  byId("confirm-all").textContent = `Confirm all ${number(open.length)}…`;
  byId("label-all").textContent = `Label all ${number(open.length)}…`;
}
