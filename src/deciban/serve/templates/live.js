// Asks the service for a view of the text whenever it changes, and puts the parts in their places.
// What is assigned to innerHTML was rendered, and escaped, by the service's templates.

const MOST_FIGURES = 40;

function startLive() {
  const element = (id) => document.getElementById(id);
  const [board, text, candidates, uniform, strength, problem] =
    ["board", "text", "candidates", "uniform", "strength", "problem"].map(element);
  const examples = [...document.querySelectorAll(".examples button")];
  const highlight = new Highlight(document.querySelector(".highlight"));
  const most = Number(text.dataset.most);
  let [isAsking, shown, speech] = [false, null, null];

  function question() {
    const names = candidates.value.split(",").map((name) => name.trim()).filter(Boolean);
    // The service counts code points, each of which is one or two units here.
    const start = [...text.value.slice(0, 2 * most)].slice(0, most).join("");
    const body = {
      text: start,
      strength: Number(strength.value),
      candidates: names.length ? names : null,
      prior: uniform.checked ? "uniform" : null,
    };
    return { body: JSON.stringify(body), isEmpty: !start.trim(), isCut: start.length < text.value.length };
  }

  async function ask(body) {
    try {
      const reply = await fetch("view", { method: "POST", headers: { "Content-Type": "application/json" }, body });
      return await reply.json();
    } catch {
      return { error: "The service did not answer. Is deciban serve still running?" };
    }
  }

  function show({ html: parts, words, chart }) {
    for (const [id, content] of Object.entries(parts)) element(id).innerHTML = content;
    board.dataset.state = chart ? "contest" : "verdict";
    // A screen reader is told the verdict once the typing pauses.
    speech = setTimeout(() => (element("spoken").textContent = board.querySelector(".headline").textContent), 700);
    board.querySelector(".words").hidden = !words;
    if (words) showWords(words);
    if (chart) showChart(element("running"), chart);
  }

  function showWords({ names, blocks, shares, naive, steps }) {
    const describe = (i) => [
      shareLine(shares[i], names),
      ...(naive[i] ? [html("p", { class: "aside" }, `Naive Bayes: ${odds(Math.abs(naive[i]))} for `, favoured(naive[i], names))] : []),
    ];
    highlight.box.innerHTML = blocks;
    highlight.load();
    highlight.show({ share: (i) => shares[i], describe, steps, names });
    // A short text has room for a figure under each word that counts.
    const words = shares.length <= MOST_FIGURES ? highlight.box.querySelectorAll("i") : [];
    words.forEach((word, i) => {
      if (Math.abs(shares[i]) < 0.05) return;
      word.dataset.share = signed(shares[i]);
      word.style.setProperty("--letters", word.textContent.length);
    });
    highlight.box.classList.toggle("figured", words.length > 0);
  }

  function warn(message) {
    problem.hidden = !message;
    if (problem.textContent !== message) problem.textContent = message;
  }

  // One request is under way at a time, and the last is always for what the page now holds.
  async function refresh() {
    const power = Number(strength.value);
    const setting = power === 1 ? "as fitted" : power ? `${power.toFixed(2)} × fitted` : "none";
    element("setting").textContent = setting;
    strength.setAttribute("aria-valuetext", setting);
    for (const each of examples) each.setAttribute("aria-pressed", JSON.parse(each.dataset.text) === text.value);
    if (isAsking) return;
    board.ariaBusy = isAsking = true;
    shown = null;
    for (let asked; JSON.stringify((asked = question())) !== shown; shown = JSON.stringify(asked)) {
      const view = asked.isEmpty ? {} : await ask(asked.body);
      clearTimeout(speech);
      warn(view.error ?? (asked.isCut ? `Only the first ${most.toLocaleString("en")} characters are weighed here.` : ""));
      if (view.html) show(view);
      else board.dataset.state = "empty";
    }
    board.ariaBusy = isAsking = false;
  }

  function set(control, value) {
    control.value = value;
    refresh();
  }

  for (const control of [text, candidates, uniform, strength]) control.addEventListener("input", refresh);
  for (const each of examples) each.addEventListener("click", () => set(text, JSON.parse(each.dataset.text)));
  element("fitted").addEventListener("click", () => set(strength, 1));
  set(text, text.value || (examples.length ? JSON.parse(examples[0].dataset.text) : ""));
  // Typing then replaces the example.
  text.focus();
  text.select();
}

startLive();
