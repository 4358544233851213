// The viewer's controls. Names reach the page only as text nodes.

const byId = (id) => document.getElementById(id);
const scenes = JSON.parse(byId("scenes").textContent);
const [viewer, canvas, slider] = ["viewer", "canvas", "slider"].map(byId);
const hidden = new Set();
const view = new Viewport(canvas, redraw);
let scene, chosen, stops, shown, lastError, drawing, requests = 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function unpack(stop) {
  const bytes = Uint8Array.from(atob(stop.marks), (letter) => letter.charCodeAt(0));
  const marks = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
  const image = stop.backdrop && element("img", { src: stop.backdrop.source });
  await image?.decode();
  return { ...marks, image };
}

function chooseScene() {
  const name = scene?.results[chosen];
  scene = scenes[byId("scene").value];
  chosen = Math.max(scene.results.indexOf(name), 0);
  byId("results").replaceChildren(...scene.results.map((text, at) => {
    // The frame stays, so that results can be flicked against each other.
    const onchange = () => { chosen = at; arrange(stops[slider.value]); };
    return element("label", {}, element("input", { type: "radio", name: "result", checked: at === chosen, onchange }), text);
  }));
  byId("result-choice").hidden = scenes.every((each) => each.results.length < 2);
  byId("frame-choice").hidden = scene.frames.length < 2;
  byId("order").parentElement.hidden = !scene.frames.some((stop) => stop.errors.some(Boolean));
  byId("scene-notes").replaceChildren(...scene.notes.map((note) => element("li", {}, note)));
  arrange();
}

function arrange(keep) {
  stops = [...scene.frames];
  if (byId("order").value === "worst") stops.sort((one, other) => other.errors[chosen] - one.errors[chosen]);
  slider.max = stops.length - 1;
  slider.value = Math.max(stops.indexOf(keep), 0);
  show();
}

async function show() {
  const stop = stops[slider.value], request = ++requests;
  viewer.setAttribute("aria-busy", true);
  const { truth, results, image } = await unpack(stop);
  if (request !== requests) return;
  const box = stop.window ?? stop.box;
  if (String(box) !== String(view.box)) view.fit(box);
  shown = { stop, truth, image, result: results[chosen], classes: classify(truth, results[chosen]) };
  lastError = -1;
  describe();
  draw();
  viewer.setAttribute("aria-busy", false);
}

function word({ name, style }) { return scene.words[name] ?? style.word; }

function describe() {
  const { stop, result, classes } = shown, errors = stop.errors[chosen];
  const tally = `: ${errors.toLocaleString("en")} ${scene.words.errors ?? (errors === 1 ? "error" : "errors")}`;
  const count = !result.scored ? ": not scored" : Object.keys(scene.words).length ? tally : "";
  const asides = [stops.length > 1 && `${+slider.value + 1} of ${stops.length}`, stop.backdrop?.name];
  byId("frame").replaceChildren(
    result.caption ?? (stop.frame === null ? "All frames" : `Frame ${stop.frame}${count}`),
    element("small", {}, asides.filter(Boolean).join(" \u00b7 ")),
  );
  const listed = classes.filter((each) => each.name in scene.words || each.members.length);
  const rows = ["truth", "result", "links"].flatMap((side) => {
    const own = listed.filter((each) => each.style.side === side);
    own.sort((one, other) => (one.style.code === 2) - (other.style.code === 2));
    return own.length ? [element("h4", {}, side), ...own.map(legendRow)] : [];
  });
  byId("legend").replaceChildren(...rows);
  byId("next-error").hidden = !listed.some((each) => each.style.error && each.members.length);
}

function legendRow(each) {
  const onchange = () => { hidden.delete(each.name) || hidden.add(each.name); redraw(); };
  const tick = element("input", { type: "checkbox", checked: !hidden.has(each.name), onchange });
  const sample = element("canvas"), count = element("b", {}, each.members.length.toLocaleString("en"));
  drawSample(sample, each);
  return element("label", { id: `class-${each.name}` }, tick, sample, word(each), count);
}

function visible() { return shown.classes.filter((each) => !hidden.has(each.name)); }

function redraw() {
  cancelAnimationFrame(drawing);
  drawing = requestAnimationFrame(draw);
}

// Marks shrink where they crowd, so that the structure shows through.
function markRadius() {
  const { truth, result } = shown;
  const inView = ({ x, y }) => x.reduce((sum, each, at) => sum + view.shows(view.x(each), view.y(y[at])), 0);
  const room = Math.sqrt((view.width * view.height) / Math.max(inView(truth), inView(result), 1));
  return Math.min(Math.max(room / 6, 1.2), 6);
}

function draw() {
  if (!shown) return;
  const { stop, image, truth, result } = shown, context = canvas.getContext("2d");
  view.measure();
  canvas.width = view.width * devicePixelRatio;
  canvas.height = view.height * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  if (image) {
    const place = view.rectangle(stop.backdrop.box);
    context.imageSmoothingEnabled = place[2] < 2 * image.width;
    context.drawImage(image, ...place);
  }
  const edge = new Path2D();
  edge.rect(...view.rectangle(stop.window ?? stop.box));
  context.fillStyle = "#10141a";
  if (stop.backdrop?.is_density) context.fill(edge);
  if (stop.window || !image) stroke(context, edge, stop.window ? "#fff" : "#2a323d", 1, stop.window && [6, 4], false);
  if (!hidden.has("found") && !hidden.has("correct")) drawPairs(context, view, truth, result);
  const radius = markRadius();
  for (const each of visible()) drawClass(context, view, each, radius);
  drawScaleBar(context, view, scene.unit);
}

function objects(classes) {
  return classes.flatMap((each) => each.members.map((at) => ({ each, at, x: each.shapes.x[at], y: each.shapes.y[at] })));
}

function name({ each, at }) {
  const label = each.shapes.labels ? ` ${each.shapes.labels[at]}` : "";
  return each.style.side === "links" ? word(each) : `${each.style.side}${label}: ${word(each)}`;
}

function point(x, y, near) {
  const place = [x, y].map((value) => (Math.abs(value) > 10 ? value.toFixed(1) : value.toPrecision(3)));
  byId("pointed").textContent = [...near.map(name), `${place.join(", ")} ${scene.unit}`].join(" \u00b7 ");
}

function nextError() {
  const errors = objects(visible().filter((each) => each.style.error));
  if (!errors.length) return;
  const error = errors[(lastError = (lastError + 1) % errors.length)];
  view.look([error.x, error.y], Math.max(view.zoom, 4));
  point(error.x, error.y, [error]);
}

function step(by) {
  slider.value = +slider.value + by;
  show();
}

canvas.addEventListener("pointermove", (event) => {
  if (!shown || event.buttons) return;
  const [x, y] = view.dataAt(event.offsetX, event.offsetY);
  const distance = (object) => Math.hypot(object.x - x, object.y - y) * view.scale;
  const near = objects(visible()).filter((object) => distance(object) < 12);
  point(x, y, near.sort((one, other) => distance(one) - distance(other)).slice(0, 3));
});
canvas.addEventListener("pointerleave", () => byId("pointed").replaceChildren());
byId("scene").append(...scenes.map((each, at) => element("option", { value: at }, each.title)));
byId("scene").onchange = chooseScene;
byId("order").onchange = () => arrange();
slider.oninput = show;
byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("zoom-in").onclick = () => view.zoomBy(1.6);
byId("zoom-out").onclick = () => view.zoomBy(1 / 1.6);
byId("fit").onclick = () => view.fit();
byId("next-error").onclick = nextError;
chooseScene();
