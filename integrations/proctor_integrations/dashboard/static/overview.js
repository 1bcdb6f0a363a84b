// Draws the charts and runs the what-if, from the figures that the page carries.
(() => {
  const byId = (id) => document.getElementById(id);
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  if (!byId("data")) return;
  const { points, whatIf, logged } = JSON.parse(byId("data").textContent);

  const percent = (share, places = 1) => `${(share * 100).toFixed(places)}%`;
  const whole = (count) => Math.round(count).toLocaleString("en");
  const dollars = (usd) => { // as proctor.costs.usage.written has it
    const places = usd >= 1 || usd <= 0 ? 2 : 2 - Math.floor(Math.log10(usd));
    return usd ? `$${usd.toLocaleString("en", { minimumFractionDigits: places, maximumFractionDigits: places })}` : "$0";
  };
  const dollarTick = (usd) => dollars(usd).replace(/(\.\d\d\d*?)0+$/, "$1");

  function draw(id, type, labels, datasets, format, axis = {}) {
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
        interaction: { mode: "index", intersect: false },
        plugins: {
          legend: { display: datasets.length > 1, position: "bottom", labels: { boxWidth: 10, boxHeight: 10 } },
          tooltip: { callbacks: { label: (item) => `${item.dataset.label}: ${format(item.raw ?? 0)}` } },
        },
        scales: {
          x: { stacked, grid: { display: false }, ticks: { maxTicksLimit: 5, maxRotation: 0 }, ...axis },
          y: { stacked, min: 0, border: { display: false }, grid: { color: colour("line") }, ticks: { maxTicksLimit: 5, callback: (value) => tick(value) } },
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
    const spend = [series("Questions", "text", of("query_usd")), series("Indexing", "indexing", of("indexing_usd"))];
    draw("spend", "bar", labels, spend, dollars);
    const tokens = [series("Text", "text", of("text_tokens")), series("Image", "visual", of("image_tokens"))];
    draw("tokens", "bar", labels, tokens, whole);
    const line = { borderWidth: 2, pointRadius: 2 };
    draw("rate", "line", labels, [series("Escalated", "visual", of("escalation_rate"), line)], percent);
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
    byId("threshold-value").textContent = threshold;
    byId("new-rate").textContent = percent(rates[step]);
    byId("rate-change").textContent = `${percent(logged.rate)} as logged`;
    byId("new-spend").textContent = usd ? `≈${dollars(usd[step])}` : "unknown";
    byId("spend-change").textContent = spendChange(usd?.[step]);
    const policy = `policy=Policy(threshold=${threshold})`;
    byId("policy").textContent = model ? `${policy}, price_as=${JSON.stringify(model)}` : policy;
    byId("copy").textContent = "Copy";

    const chosen = series("Chosen", "text", rates.map((rate, at) => (at === step ? rate : null)), { pointRadius: 6, clip: false });
    const curve = series("Escalation rate", "visual", rates, { borderWidth: 2 });
    const axis = { title: { display: true, text: "Threshold" }, ticks: { autoSkip: false, maxRotation: 0, callback: (at) => (at % 25 ? null : at / 100) } };
    draw("curve", "line", rates.map((_, at) => (at / 100).toFixed(2)), [chosen, curve], percent, axis);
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
