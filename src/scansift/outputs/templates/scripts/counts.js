// The work that is left, and the counts that are also filters.

function filterButton(key, value, icon, count, bar) {
  const chosen = view[key] === value;
  const onclick = () => {
    byId("filters").ariaExpanded = false;
    show({ [key]: chosen ? null : value });
  };
  const attributes = { class: "filter", name: value, "aria-pressed": chosen, onclick };
  return el("button", attributes, icon, el("span", {}, value), bar, el("b", {}, number(count ?? 0)));
}

function drawFilters() {
  const stateButtons = (states) =>
    states
      .filter((state) => tally.states.has(state) || state === view.state)
      .map((state) => filterButton("state", state, sign(state), tally.states.get(state)));
  const toDo = stateButtons(TO_DO);
  redraw(byId("to-do"), toDo.length ? toDo : note("Nothing."));
  redraw(byId("others"), stateButtons(STATES.filter((state) => !TO_DO.includes(state))));

  const most = Math.max(...tally.labels.values());
  const labels = classes().filter((label) => tally.labels.has(label) || label === view.label);
  redraw(byId("classes"), labels.map((label) => {
    const count = tally.labels.get(label) ?? 0;
    const style = `width:${(100 * count) / most}%;background:${classStyle(label).colour}`;
    return filterButton("label", label, classIcon(label), count, el("span", { class: "bar" }, el("span", { style })));
  }));
}

function drawWorkLeft() {
  const { toDo, decided, states } = tally;
  const total = counted(scans.length - (states.get("skipped") ?? 0), "scan");
  const unread = states.has("error") ? `, ${number(states.get("error"))} unreadable` : "";
  const headline = `${total}, ${toDo ? number(toDo) : "none"} to look at${unread}`;
  byId("headline").textContent = headline;
  document.title = `scansift: ${headline}`;
  Object.assign(byId("done"), { max: toDo + decided || 1, value: decided, hidden: toDo + decided === 0 });
  byId("keeping").textContent = source.keeping();
  if (data.live) byId("teach").disabled = tally.chosen === 0;
  else byId("forget").hidden = !source.keeping();
}

function drawBulkButtons() {
  const open = isFiltered() && view.name === "scans" ? shown.filter((scan) => scan.label && !scan.chosen) : [];
  byId("bulk").hidden = open.length === 0;
  byId("confirm-all").textContent = `Confirm all ${number(open.length)}`;
  byId("label-all").textContent = `Label all ${number(open.length)}…`;
}
