// Making elements and canvases. Text only ever becomes a text node, so no name is read as markup.

const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A name in a right-to-left script must not reorder the words around it.
const isolated = (name) => element("bdi", {}, name);

// A cleared context that measures in CSS pixels, and is sharp on dense screens.
function freshContext(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  return { context, width, height };
}

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
