// The URL holds all of the page's state, so that Back, a reload and a copied link each show what the controls say.
const state = {
  get: (name) => new URLSearchParams(location.search).get(name),

  // Writes values into the address and into every link and form that leads on. An empty one is left out.
  set(values) {
    const changed = (address) => {
      const url = new URL(address);
      for (const [name, value] of Object.entries(values)) value ? url.searchParams.set(name, value) : url.searchParams.delete(name);
      return url;
    };
    for (const link of document.querySelectorAll('a[href^="/"]')) {
      const { pathname, search, hash } = changed(link.href);
      link.setAttribute("href", pathname + search + hash);
    }
    for (const form of document.forms) {
      for (const [name, value] of Object.entries(values)) {
        form.elements[name]?.remove();
        if (value) form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
      }
    }
    history.replaceState(null, "", changed(location.href));
  },
};

// A browser brings back what was typed and never applied, over figures that know nothing of it.
addEventListener("pageshow", (event) => {
  if (event.persisted) for (const form of document.forms) form.reset();
});

// Enter presses a form's first button, which would leave the reader at the top, away from what was found.
document.getElementById("words")?.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  event.target.nextElementSibling.click();
});

// Draws the charts and runs the what-if, from the figures that the page carries.
(() => {
  const byId = (id) => document.getElementById(id);
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  if (!byId("data")) return;
  const { points, whatIf, logged, evaluated } = JSON.parse(byId("data").textContent);

  const CHOSEN = "Chosen";
  const percent = (share, places = 1) => `${(share * 100).toFixed(places)}%`;
  const whole = (count) => Math.round(count).toLocaleString("en");
  const dollars = (usd) => { // as proctor.costs.usage.written has it
    const places = usd >= 1 || usd <= 0 ? 2 : 2 - Math.floor(Math.log10(usd));
    return usd ? `$${usd.toLocaleString("en", { minimumFractionDigits: places, maximumFractionDigits: places })}` : "$0";
  };
  const dollarTick = (usd) => dollars(usd).replace(/(\.\d\d\d*?)0+$/, "$1");

  function draw(id, type, labels, datasets, format, axis = {}, top = undefined) {
    if (!byId(id)) return;
    Chart.getChart(id)?.destroy();
    const stacked = type === "bar";
    const tick = format === percent ? (share) => percent(share, Number.isInteger(+(share * 100).toFixed(6)) ? 0 : 1) : format === dollars ? dollarTick : format;
    new Chart(byId(id), {
      type,
      data: { labels, datasets },
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: labels ? "index" : "nearest", axis: "x", intersect: false },
        plugins: {
          legend: { display: datasets.length > 1, position: "bottom", labels: { boxWidth: 10, boxHeight: 10, filter: (item) => item.text !== CHOSEN } },
          tooltip: { filter: (item) => item.dataset.label !== CHOSEN, callbacks: { label: (item) => `${item.dataset.label}: ${format(item.parsed.y ?? 0)}` } },
        },
        scales: {
          x: { stacked, grid: { display: false }, ticks: { maxTicksLimit: 5, maxRotation: 0 }, ...axis },
          y: { stacked, min: 0, max: top, border: { display: false }, grid: { color: colour("line") }, ticks: { maxTicksLimit: 5, callback: (value) => tick(value) } },
        },
      },
    });
  }

  function series(label, shade, data, more = {}) {
    const colours = { backgroundColor: colour(shade), borderColor: colour(shade) };
    return { label, data, ...colours, maxBarThickness: 32, pointRadius: 0, ...more };
  }

  function drawTimeline() {
    const labels = points.map((point) => point.label);
    const of = (field) => points.map((point) => point[field]);
    const spend = [series("Questions", "text", of("query_usd")), series("All else", "indexing", of("indexing_usd"))];
    draw("spend", "bar", labels, spend, dollars);
    const tokens = [series("Text", "text", of("text_tokens")), series("Image", "visual", of("image_tokens"))];
    draw("tokens", "bar", labels, tokens, whole);
    const line = { borderWidth: 2, pointRadius: 2 };
    draw("rate", "line", labels, [series("Sent a picture", "visual", of("escalation_rate"), line)], percent);
  }

  function spendChange(usd) {
    if (usd === undefined) return "A price is unknown. Choose another model.";
    if (logged.usd === null) return "The logged spend is unknown";
    const change = logged.usd ? usd / logged.usd - 1 : 0;
    const relative = Math.abs(change) < 0.0005 ? "" : `${percent(Math.abs(change))} ${change < 0 ? "less" : "more"}; `;
    return `${relative}${dollars(logged.usd)} as logged`;
  }

  function showWhatIf() {
    if (!byId("what-if")) return;
    const step = Math.round(byId("threshold").value * 100);
    const threshold = (step / 100).toFixed(2);
    const { model, usd } = whatIf.pricings[byId("pricing").selectedIndex];
    const rates = whatIf.escalations.map((count) => count / whatIf.questions);
    byId("threshold-value").textContent = `${step}%`;
    byId("new-rate").textContent = percent(rates[step]);
    byId("rate-change").textContent = `${percent(logged.rate)} as logged`;
    byId("new-spend").textContent = usd ? `≈${dollars(usd[step])}` : "unknown";
    byId("spend-change").textContent = spendChange(usd?.[step]);
    const policy = `policy=Policy(threshold=${threshold})`;
    byId("policy").textContent = model ? `${policy}, price_as=${JSON.stringify(model)}` : policy;
    byId("copy").textContent = "Copy";

    drawCurves(step, usd, rates);
  }

  // Cost and quality have the same thresholds along the bottom, so that one can be read against the other.
  function drawCurves(step, usd, rates) {
    const ticks = { stepSize: 0.25, callback: (share) => percent(share, 0), format: { style: "percent" } };
    const axis = { type: "linear", min: 0, max: 1, title: { display: true, text: "Threshold" }, ticks };
    const marker = (top) => series(CHOSEN, "muted", [0, top].map((y) => ({ x: step / 100, y })), { borderWidth: 1, borderDash: [4, 4] });
    const [name, amounts, format] = usd ? ["Spend", usd, dollars] : ["Sent a picture", rates, percent];
    const curve = series(name, "visual", amounts.map((y, at) => ({ x: at / 100, y })), { borderWidth: 2 });
    draw("curve", "line", undefined, [curve, marker(Math.max(...amounts))], format, axis);

    const shades = ["indexing", "text", "visual", "ink"];
    const lines = [...new Set(evaluated.map((point) => point.budget))].map((budget, at) => {
      const served = evaluated.filter((point) => point.budget === budget).map((point) => ({ x: point.threshold, y: point.served }));
      const style = { borderWidth: 2, pointRadius: 3, clip: false, borderDash: at < shades.length ? [] : [6, 3] };
      return series(`Budget ${whole(budget)}`, shades[at % shades.length], served, style);
    });
    draw("quality", "line", undefined, [...lines, marker(1)], percent, axis, 1);
  }

  const modelChosen = () => whatIf.pricings[byId("pricing").selectedIndex].model;

  function keepWhatIf() {
    state.set({ threshold: byId("threshold").value, price_as: modelChosen() });
  }

  function restoreWhatIf() {
    const [slider, prices] = [byId("threshold"), byId("pricing")];
    // An export has no server to read the address, and may have been written with a model chosen.
    const model = state.get("price_as") ?? (state.get("threshold") ? null : whatIf.pricings[whatIf.chosen].model);
    slider.value = state.get("threshold") ?? slider.defaultValue;
    prices.selectedIndex = Math.max(whatIf.pricings.findIndex((pricing) => pricing.model === model), 0);
    state.set({ threshold: state.get("threshold"), price_as: state.get("price_as") });
    showWhatIf();
  }

  async function copyPolicy() {
    getSelection().selectAllChildren(byId("policy"));
    try {
      await navigator.clipboard.writeText(byId("policy").textContent);
      byId("copy").textContent = "Copied";
    } catch {
      byId("copy").textContent = "Press Ctrl+C"; // browsers lend the clipboard only to a secure page
    }
  }

  function paint() {
    Chart.defaults.color = colour("muted");
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    Chart.defaults.font.size = 11;
    drawTimeline();
    showWhatIf();
  }

  paint();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);
  if (!byId("what-if")) return;
  restoreWhatIf();
  for (const moment of ["pageshow", "popstate"]) addEventListener(moment, restoreWhatIf);
  byId("what-if").addEventListener("input", showWhatIf);
  byId("what-if").addEventListener("change", keepWhatIf); // not on each step of a drag, which browsers would throttle
  byId("copy").addEventListener("click", copyPolicy);
})();
