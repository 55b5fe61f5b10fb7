for (const figure of document.querySelectorAll("[data-chart]")) {
  showChart(figure, JSON.parse(figure.dataset.chart));
}
for (const root of document.querySelectorAll("[data-highlight]")) {
  const { shares, steps, names } = JSON.parse(root.dataset.highlight);
  const describe = (i) => [shareLine(shares[i], names)];
  new Highlight(root).show({ share: (i) => shares[i], describe, steps, names });
}
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((each) => (each.open = true)));
const explanation = document.getElementById("explanation");
if (explanation) startExplanation(explanation.textContent);
