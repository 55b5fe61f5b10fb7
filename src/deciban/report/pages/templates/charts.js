// Draws the charts that charts.py describes. Text enters the page only as text nodes.

function filled(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function roundSteps(low, high, count) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = unit * [1, 2, 5, 10].find((m) => (high - low) / (m * unit) <= count);
  const ticks = [];
  for (let i = Math.ceil(low / step - 1e-9); i * step <= high + step * 1e-9; i++) ticks.push(i * step);
  return ticks;
}

// Returns the position of a value between two pixels, and round values to label.
function makeScale(axis, values, from, to, spacing) {
  const known = values.filter((v) => v !== null && (axis.scale !== "log" || v > 0));
  if (!known.length) known.push(1);
  let low = axis.low ?? known.reduce((a, b) => Math.min(a, b));
  let high = axis.high ?? known.reduce((a, b) => Math.max(a, b));
  const [bend, unbend] = {
    linear: [(v) => v, (v) => v],
    log: [Math.log10, (v) => 10 ** v],
    compressed: [(v) => Math.asinh(v / 10), (v) => 10 * Math.sinh(v)],
  }[axis.scale];
  const margin = (bend(high) - bend(low)) * 0.06 || 0.5;
  if (axis.low === null) low = unbend(bend(low) - margin);
  if (axis.high === null || high <= low) high = unbend(bend(high) + margin);
  const at = (v) => from + ((bend(v) - bend(low)) / (bend(high) - bend(low))) * (to - from);
  const count = Math.max(2, Math.abs(to - from) / spacing);
  if (axis.scale === "linear") {
    const whole = known.length > 1 && high - low >= 2 && known.every(Number.isInteger);
    return { at, ticks: roundSteps(low, high, whole ? Math.min(count, high - low) : count) };
  }
  const ticks = axis.scale === "log" ? [] : [0];
  for (const multiple of [1, 3, 2, 5]) {
    for (let power = axis.scale === "log" ? -9 : 1; power < 12; power++) {
      for (const v of [multiple * 10 ** power, -multiple * 10 ** power]) {
        const clear = ticks.every((tick) => Math.abs(at(tick) - at(v)) >= spacing * 0.7);
        if (v >= low && v <= high && clear) ticks.push(v);
      }
    }
  }
  return { at, ticks };
}

function tickLabel(axis, value) {
  const style = axis.percent ? { style: "percent" } : Math.abs(value) >= 1e4 ? { notation: "compact" } : {};
  return (value + 0).toLocaleString("en", { maximumSignificantDigits: 4, ...style });
}

function drawSeries(series, x, y) {
  const group = svg("g", { class: series.tone });
  const largest = series.sizes.reduce((a, b) => Math.max(a, b), 0);
  let path = "";
  series.x.forEach((value, i) => {
    if (value === null || series.y[i] === null) return;
    const [cx, cy] = [x.at(value).toFixed(1), y.at(series.y[i]).toFixed(1)];
    path += !path ? `M${cx} ${cy}` : series.style === "step" ? `H${cx}V${cy}` : `L${cx} ${cy}`;
    if (series.style !== "dots" && !series.notes.length) return;
    const r = largest ? Math.max(2.5, 13 * Math.sqrt(series.sizes[i] / largest)) : 4.5;
    group.append(svg("circle", { cx, cy, r }, svg("title", {}, series.notes[i] ?? series.name)));
  });
  if (series.style !== "dots") group.prepend(svg("path", { d: path, class: series.style }));
  return group;
}

function drawChart(figure) {
  const chart = figure.chart;
  const width = figure.clientWidth;
  if (!chart || !width) return;
  const height = Math.round(Math.min(300, Math.max(240, width * 0.7)));
  const [left, right, top, bottom] = [58, width - 18, 14, height - 42];
  const values = (key) => [...chart.series.flatMap((s) => s[key]), ...chart.rules.map((r) => r[key])];
  const x = makeScale(chart.x, values("x"), left, right, 56);
  const y = makeScale(chart.y, values("y"), bottom, top, 34);
  const label = `${chart.y.label} against ${chart.x.label}`;
  const plot = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label });
  const across = (at, kind) => svg("line", { x1: left, x2: right, y1: at, y2: at, class: kind });
  const upright = (at, kind) => svg("line", { x1: at, x2: at, y1: top, y2: bottom, class: kind });
  const text = (px, py, anchor, content, more) =>
    svg("text", { x: px, y: py, "text-anchor": anchor, ...more }, content);

  for (const v of y.ticks) {
    plot.append(across(y.at(v), "grid"), text(left - 7, y.at(v) + 4, "end", tickLabel(chart.y, v)));
  }
  // Whole positions are called by their names where there is room for all of them.
  const room = (right - left) / chart.x.names.length;
  const named = chart.x.names.length && chart.x.names.every((name) => 6.5 * name.length < room);
  for (const v of named ? chart.x.names.keys() : x.ticks) {
    const content = named ? chart.x.names[v] : tickLabel(chart.x, v);
    const centre = Math.min(x.at(v), width - 3.7 * content.length);
    plot.append(upright(x.at(v), "grid"), text(centre, bottom + 17, "middle", content));
  }
  plot.append(
    text((left + right) / 2, height - 5, "middle", chart.x.label),
    text(-(top + bottom) / 2, 12, "middle", chart.y.label, { transform: "rotate(-90)" }),
    ...chart.rules.map((r) => (r.y === null ? upright(x.at(r.x), "rule") : across(y.at(r.y), "rule"))),
    ...chart.series.map((series) => drawSeries(series, x, y)),
  );
  for (const rule of chart.rules) {
    const late = rule.y === null && x.at(rule.x) > (left + right) / 2;
    const place =
      rule.y === null
        ? [x.at(rule.x) + (late ? -5 : 5), top + 11, late ? "end" : "start"]
        : [left + 6, y.at(rule.y) + (y.at(rule.y) < top + 12 ? 14 : -5), "start"];
    plot.append(text(...place, rule.label, { class: "label" }));
  }
  const keys = chart.series.map((series) => {
    const mark =
      series.style === "dots"
        ? svg("circle", { cx: 11, cy: 5, r: 5 })
        : svg("path", { d: "M0 5H22", class: series.style });
    return html("span", {}, svg("svg", { width: 22, height: 10, class: series.tone }, mark), series.name);
  });
  figure.replaceChildren(html("figcaption", { class: "legend" }, ...keys), plot);
}

function showChart(figure, chart) {
  if (!figure.chart) addEventListener("resize", () => drawChart(figure));
  figure.chart = chart;
  drawChart(figure);
}
