// The side panel: the estimate, the counts and the latest decisions.

let lastFit = -1;

function drawProgress(progress) {
  drawEstimate(progress);
  $("comparison").hidden = !progress.verdicts.length;
  $("verdicts").replaceChildren(...progress.verdicts.map((verdict) => make("p", "", verdict)));
  $("reviewed").textContent = `${count(progress.reviewed)} of ${count(progress.rows)}`;
  $("changed").textContent = count(progress.changed);
  $("dropped").textContent = count(progress.dropped);
  $("updating").hidden = !progress.updating;
  $("history").hidden = !progress.recent.length;
  const recent = JSON.stringify(progress.recent);
  if ($("recent").dataset.shown !== recent) $("recent").replaceChildren(...progress.recent.map(recentButton));
  $("recent").dataset.shown = recent;
  newClasses = progress.new_classes;
  complain("estimate", progress.problem);
  if (lastFit >= 0 && (progress.fit > lastFit || !queue.length)) fill(true);
  lastFit = Math.max(lastFit, progress.fit);
}

function drawEstimate(progress) {
  const [low, high] = progress.interval ?? [progress.rate, progress.rate];
  const end = [0.05, 0.1, 0.25, 0.5, 1].find((end) => end >= 1.1 * high) ?? 1;
  const known = progress.conclusive || progress.interval;
  $("rate").textContent = known ? percent(progress.rate, 1) : "unknown";
  $("interval").textContent = progress.interval ? `90% interval: ${percent(low, 1)} to ${percent(high, 1)} of the labels as given.`
    : "The audit's own estimate. Your answers will correct it and add an interval.";
  $("span").style.left = percent(low / end, 1);
  $("span").style.width = percent((high - low) / end, 1);
  $("point").style.left = percent(progress.rate / end, 1);
  $("end").textContent = percent(end);
  $("remaining").textContent = known ? `≈ ${count(progress.remaining)}` : "unknown";
}

function recentButton(decision) {
  const button = make("button", "line", make("span", "note", `#${decision.row}`), make("span", "outcome", ...outcome(decision)));
  button.onclick = () => openRow(decision.row);
  return button;
}
