// Measures the page in the frame as the browser laid it out, and writes what it found as JSON.

const numbers = (colour) => colour.match(/[\d.]+/g).map(Number);

function luminance(colour) {
  const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
  const [red, green, blue] = numbers(colour).map((channel) => linear(channel / 255));
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
}

function background(element) {
  const colour = getComputedStyle(element).backgroundColor;
  return numbers(colour)[3] === 0 ? background(element.parentElement) : colour;
}

// As WCAG defines it: text needs 4.5, and a line of a plot 3.
function contrast(element, property) {
  const both = [getComputedStyle(element)[property], background(element)].map(luminance);
  return (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05);
}

const describe = (element) => `<${element.localName}> ${element.textContent.slice(0, 40)}`;
const box = (element) => element.getBoundingClientRect();
const hasText = (element) => [...element.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

function sticksOut(element, page) {
  const [own, frame] = [element, element.closest("section, figure") ?? page.body].map(box);
  return !element.closest(".scroll") && (own.left < frame.left - 1 || own.right > frame.right + 1);
}

function measurePlot(plot) {
  const all = (selector) => [...plot.querySelectorAll(selector)];
  const labels = all(":scope > text").map(box);
  return {
    name: plot.querySelector("title").textContent,
    points: all("a > :last-child").map(box).map((b) => [b.x + b.width / 2, b.y + b.height / 2]),
    isInside: all("circle").every((point) => overlap(box(point), box(plot))),
    lines: all("polyline").filter((line) => box(line).width > 20 && contrast(line, "stroke") >= 3).length,
    rules: all(".machine").map((rule) => box(rule).x),
    labelsCollide: labels.some((one, at) => labels.slice(at + 1).some((other) => overlap(one, other))),
  };
}

function measure(page) {
  const texts = [...page.body.querySelectorAll(":not(title)")].filter((e) => hasText(e) && box(e).width);
  const isFaint = (element) => contrast(element, element.ownerSVGElement ? "fill" : "color") < 4.5;
  const timeline = page.querySelector(".scroll");
  return {
    isDark: luminance(background(page.body)) < 0.5,
    scrollsSideways: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    stickingOut: texts.filter((element) => sticksOut(element, page)).slice(0, 5).map(describe),
    faint: texts.filter(isFaint).slice(0, 5).map(describe),
    showsPin: overlap(box(timeline.querySelector(".pin")), box(timeline)),
    plots: [...page.querySelectorAll(".plot")].map(measurePlot),
    foreign: [...page.querySelectorAll("img, i, script")].map(describe),
    headings: [...page.querySelectorAll("h2")].map((heading) => heading.innerText),
    cells: [...page.querySelectorAll(".facts td, figcaption, h3, section > p")].map((cell) => cell.innerText),
  };
}

addEventListener("load", () => {
  const found = {};
  for (const frame of document.querySelectorAll("iframe")) {
    for (const folded of frame.contentDocument.querySelectorAll("details")) folded.open = true;
    found[frame.name] = measure(frame.contentDocument);
  }
  document.body.textContent = JSON.stringify(found);
});
