// A question that must be answered before anything else is done.

// Resolves to whether the person agreed. `details` may be a promise, and they can agree once it is kept.
function ask(heading, action, details, meanwhile) {
  const [dialog, agree] = [byId("question"), byId("agree")];
  const asked = (dialog.asked = Symbol());
  const draw = (children, isReady) => {
    if (dialog.asked !== asked) return;
    redraw(byId("question-details"), children);
    agree.disabled = !isReady;
  };
  byId("question-heading").textContent = heading;
  agree.textContent = action;
  dialog.showModal();
  byId("cancel").focus();
  if (details instanceof Promise) {
    draw(note(meanwhile), false);
    details.then((children) => draw(children, true), (error) => draw(el("p", { class: "warning" }, error.message), false));
  } else {
    draw(details, true);
    agree.focus(); // What comes later must not take the focus from under a finger.
  }
  return new Promise((resolve) => {
    agree.onclick = singleClick(() => {
      dialog.close();
      resolve(true);
    });
    // The last question's close event may come after this one has opened.
    dialog.onclose = () => dialog.open || resolve(false);
  });
}

byId("cancel").onclick = singleClick(() => byId("question").close());
