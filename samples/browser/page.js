import { Kernels } from "./kernels.js";

const [picture, result, outline, amount, mirror, file, status] = [
  "picture", "result", "outline", "amount", "mirror", "file", "status",
].map((id) => document.getElementById(id));

let kernels;
let pixels = 0; // the picture's address in the module's memory
let crop;

function drawExample() {
  Object.assign(picture, { width: 1280, height: 800 });
  const pen = picture.getContext("2d");
  pen.fillStyle = "#234";
  pen.fillRect(0, 0, picture.width, picture.height);
  pen.filter = "blur(1.5px)";
  for (let seed = 0; seed < 1500; ++seed) {
    const [radius, angle] = [19 * Math.sqrt(seed), 2.39996 * seed];
    pen.fillStyle = `hsl(${seed / 4} 60% 60%)`;
    pen.beginPath();
    pen.arc(640 + radius * Math.cos(angle), 400 + radius * Math.sin(angle), 11, 0, 2 * Math.PI);
    pen.fill();
  }
  pen.fillStyle = "#ddd";
  pen.font = "bold 110px sans-serif";
  pen.fillText("any view", 370, 430);
}

// Copies the picture into the module's memory, once. Each crop is then a view of that.
function takePicture() {
  const { width, height } = picture;
  const { data } = picture.getContext("2d").getImageData(0, 0, width, height);
  const address = kernels.allocate(data.length);
  kernels.free(pixels);
  pixels = address;
  kernels.bytes(pixels, data.length).set(data);
  crop = { x: width >> 2, y: height >> 2, width: (width + 1) >> 1, height: (height + 1) >> 1 };
}

function filter() {
  const { x, y, width, height } = crop;
  const shape = [height, width, 4];
  const firstColumn = mirror.checked ? x + width - 1 : x;
  const view = {
    address: pixels + 4 * (y * picture.width + firstColumn),
    shape,
    strides: [4 * picture.width, mirror.checked ? -4 : 4, 1],
  };
  const size = 4 * width * height;
  const output = { address: kernels.allocate(size), shape, strides: [4 * width, 4, 1] };
  try {
    const start = performance.now();
    kernels.call("sharpen", amount.valueAsNumber, view, output);
    const time = (performance.now() - start).toFixed(1);
    status.textContent = `${width} × ${height} pixels at (${x}, ${y}) in ${time} ms`;
    Object.assign(result, { width, height });
    const filtered = new ImageData(kernels.bytes(output.address, size), width);
    result.getContext("2d").putImageData(filtered, 0, 0);
  } finally {
    kernels.free(output.address);
  }
  Object.assign(outline.style, {
    left: `${(100 * x) / picture.width}%`,
    top: `${(100 * y) / picture.height}%`,
    width: `${(100 * width) / picture.width}%`,
    height: `${(100 * height) / picture.height}%`,
  });
}

// Runs the step and then the filter, and shows any error in place of the time.
async function update(step = () => {}) {
  try {
    await step();
    filter();
  } catch (error) {
    status.textContent = `Error: ${error.message}`;
  }
}

function pixelUnder(event) {
  const scale = picture.width / picture.clientWidth;
  const within = (offset, size) => Math.min(Math.max(Math.floor(offset * scale), 0), size - 1);
  return [within(event.offsetX, picture.width), within(event.offsetY, picture.height)];
}

picture.onpointerdown = (first) => {
  const [x0, y0] = pixelUnder(first);
  picture.setPointerCapture(first.pointerId);
  picture.onpointermove = (event) => {
    const [x1, y1] = pixelUnder(event);
    const [width, height] = [Math.abs(x1 - x0) + 1, Math.abs(y1 - y0) + 1];
    crop = { x: Math.min(x0, x1), y: Math.min(y0, y1), width, height };
    update();
  };
};
picture.onlostpointercapture = () => (picture.onpointermove = null);
amount.oninput = mirror.oninput = () => update();
file.onchange = () =>
  update(async () => {
    if (file.files.length === 0) return;
    const image = await createImageBitmap(file.files[0]);
    Object.assign(picture, { width: image.width, height: image.height });
    picture.getContext("2d").drawImage(image, 0, 0);
    takePicture();
  });

update(async () => {
  kernels = await Kernels.load("sharpen.wasm");
  drawExample();
  takePicture();
});
