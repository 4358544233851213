// Sorting a frame's objects into classes, and drawing them. Each class has a shape as well as a colour.

const JOINED = 4; // Codes: 0 correct, 1 wrong, 2 ignored, 3 not judged, plus this for a split or a merge.
const BLUE = "#56b4e9", PALE = "#e8f1f8", ORANGE = "#ffa41b", PINK = "#ff7ad1", GREY = "#8b939c";

// In order of drawing, so that errors lie on top, and no solid line hides an unjudged dashed one.
const CLASSES = {
  truth_ignored: { side: "truth", code: 2, word: "not scored", colour: GREY, glyph: "diamond", dashes: [1, 4] },
  result_ignored: { side: "result", code: 2, word: "not scored", colour: GREY, glyph: "dash", dashes: [7, 3, 1, 3] },
  result: { side: "result", code: 3, word: "objects found", colour: BLUE, glyph: "dot" },
  truth: { side: "truth", code: 3, word: "true objects", colour: PALE, glyph: "ring", dashes: [4, 3] },
  found: { side: "truth", code: 0, colour: PALE, glyph: "ring", dashes: [4, 3] },
  correct: { side: "result", code: 0, colour: BLUE, glyph: "dot" },
  missed: { side: "truth", code: 1, colour: ORANGE, glyph: "square", dashes: [4, 3], error: true },
  false: { side: "result", code: 1, colour: PINK, glyph: "cross", error: true },
  split: { side: "truth", code: JOINED, colour: "#f7ee55", letter: "S", dashes: [4, 3], error: true },
  merged: { side: "result", code: JOINED, colour: "#2fe0a8", letter: "M", error: true },
  missed_link: { side: "links", code: 0, colour: ORANGE, dashes: [5, 3], error: true },
  wrong_link: { side: "links", code: 1, colour: PINK, error: true },
};

// For each class: the shapes of its side, and which of them belong to it.
function classify(truth, result) {
  const links = result.links ?? [];
  const sides = {
    truth: [truth, result.truth_codes],
    result: [result, result.codes],
    links: [{ links, x: links.map((link) => link[2]), y: links.map((link) => link[3]) }, result.link_codes ?? ""],
  };
  return Object.entries(CLASSES).map(([name, style]) => {
    const [shapes, codes] = sides[style.side];
    const members = [];
    for (let at = 0; at < codes.length && result.scored; at++) {
      const code = codes.charCodeAt(at) - 48;
      if (style.code === JOINED ? code >= JOINED : code % JOINED === style.code) members.push(at);
    }
    return { name, style, shapes, members };
  });
}

const GLYPHS = {
  ring(path, x, y, r) { path.moveTo(x + r, y); path.arc(x, y, r, 0, 2 * Math.PI); },
  dot(path, x, y, r) { GLYPHS.ring(path, x, y, r / 3); },
  square(path, x, y, r) { path.rect(x - 0.85 * r, y - 0.85 * r, 1.7 * r, 1.7 * r); },
  cross(path, x, y, r) { polyline(path, x - r, y - r, x + r, y + r); polyline(path, x + r, y - r, x - r, y + r); },
  diamond(path, x, y, r) { polyline(path, x - r, y, x, y - r, x + r, y, x, y + r, x - r, y); },
  dash(path, x, y, r) { polyline(path, x - r, y, x + r, y); },
};

function polyline(path, x, y, ...further) {
  path.moveTo(x, y);
  for (let at = 0; at < further.length; at += 2) path.lineTo(further[at], further[at + 1]);
}

// An outline is closed lines of [x, y, steps] in half pixels, with one letter a step.
function trace(path, outline, view) {
  for (let [x, y, steps] of outline) {
    path.moveTo(view.x(x / 2), view.y(y / 2));
    for (let at = 0; at < steps.length; at++) {
      const step = steps.charCodeAt(at) - 97;
      x += Math.floor(step / 5) - 2;
      y += (step % 5) - 2;
      path.lineTo(view.x(x / 2), view.y(y / 2));
    }
  }
}

// A link shorter than its head still shows which way it points.
function arrow(path, x0, y0, x1, y1) {
  const angle = Math.atan2(y1 - y0, x1 - x0);
  const barb = (turn) => [x1 - 9 * Math.cos(angle + turn), y1 - 9 * Math.sin(angle + turn)];
  polyline(path, x0, y0, x1, y1);
  return [...barb(0.45), x1, y1, ...barb(-0.45)];
}

function stroke(context, path, colour, width, dashes = [], edged = true) {
  context.setLineDash(dashes);
  // A dark edge keeps a line visible over a bright image.
  for (const [style, extra] of edged ? [["#000a", 1.6], [colour, 0]] : [[colour, 0]]) {
    context.strokeStyle = style;
    context.lineWidth = width + extra;
    context.stroke(path);
  }
}

function drawClass(context, view, { style, shapes, members }, radius) {
  const lines = new Path2D(), glyphs = new Path2D(), letters = [];
  for (const at of members) {
    const x = view.x(shapes.x[at]), y = view.y(shapes.y[at]);
    if (style.side === "links") {
      const [fromX, fromY] = shapes.links[at];
      polyline(glyphs, ...arrow(lines, view.x(fromX), view.y(fromY), x, y));
      continue;
    }
    if (shapes.outlines) trace(lines, shapes.outlines[at], view);
    if (!view.shows(x, y)) continue;
    if (style.letter) letters.push([x, y]);
    else if (!shapes.outlines || style.error) GLYPHS[style.glyph](glyphs, x, y, radius);
  }
  context.lineJoin = context.lineCap = "round";
  stroke(context, lines, style.colour, style.error ? 2 : 1.3, style.dashes);
  stroke(context, glyphs, style.colour, Math.min(0.5 + radius / 4, style.error ? 2 : 1.4), [], radius > 3);
  context.fillStyle = style.colour;
  if (style.glyph === "dot") context.fill(glyphs);
  context.font = "bold 14px system-ui, sans-serif";
  context.textAlign = "center";
  context.textBaseline = "middle";
  context.strokeStyle = "#000";
  context.lineWidth = 3;
  context.setLineDash([]);
  for (const [x, y] of letters) {
    // Beside the glyph of a cell that is also missed or false.
    const place = [x + 2.2 * radius, y + (style.side === "truth" ? -1 : 1) * radius];
    context.strokeText(style.letter, ...place);
    context.fillText(style.letter, ...place);
  }
}

function drawPairs(context, view, truth, result) {
  const path = new Path2D();
  result.partners?.forEach((partner, at) => {
    const x = view.x(result.x[at]), y = view.y(result.y[at]);
    if (partner >= 0 && view.shows(x, y)) polyline(path, x, y, view.x(truth.x[partner]), view.y(truth.y[partner]));
  });
  stroke(context, path, `${BLUE}99`, 1, [], false);
}

function drawScaleBar(context, view, unit) {
  const most = 140 / view.scale, power = 10 ** Math.floor(Math.log10(most));
  const length = power * [5, 2, 1].find((step) => step * power <= most * 1.000001);
  const path = new Path2D(), y = view.height - 14;
  polyline(path, 14, y, 14 + length * view.scale, y);
  context.lineCap = "butt";
  stroke(context, path, "#fff", 3);
  const text = unit === "nm" && length >= 1000 ? `${length / 1000} \u00b5m` : `${+length.toPrecision(1)} ${unit}`;
  Object.assign(context, { font: "13px system-ui, sans-serif", textAlign: "left", fillStyle: "#fff", strokeStyle: "#000" });
  context.strokeText(text, 14, y - 13);
  context.fillText(text, 14, y - 13);
}

// The legend's sample is drawn by the code that draws the class itself.
function drawSample(canvas, { style, shapes }) {
  canvas.width = 60;
  canvas.height = 48;
  const context = canvas.getContext("2d");
  context.scale(2, 2);
  const sample = { x: [15], y: [12] };
  if (shapes.outlines) {
    const steps = Object.entries({ w: 14, y: 4, o: 10, e: 4, c: 14, a: 4, k: 10, u: 4 });
    sample.outlines = [[[16, 6, steps.map(([letter, count]) => letter.repeat(count)).join("")]]];
  }
  if (style.letter) Object.assign(sample, { x: [7], y: [style.side === "truth" ? 16.5 : 9.5] });
  if (style.side === "links") Object.assign(sample, { x: [26], links: [[4, 12]] });
  const view = { x: (x) => x, y: (y) => y, shows: () => true };
  drawClass(context, view, { style, shapes: sample, members: [0] }, shapes.outlines ? 3.6 : 6);
}
