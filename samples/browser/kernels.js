// Calls kernels in a module that `stridegen compile --emit shared` made for wasm32-wasi.

// The sizes of sg_context and DLTensor there, and DLPack's codes.
const CONTEXT_BYTES = 1064;
const TENSOR_BYTES = 40;
const CPU = 1;
const UINT = 1;

export class Kernels {
  static async load(url) {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`cannot load ${url}: ${response.statusText}`);
    // The C library's snprintf imports WASI's functions for files, but never calls them.
    const unused = new Proxy({}, { get: () => () => 0 });
    const { instance } = await WebAssembly.instantiate(await response.arrayBuffer(), {
      wasi_snapshot_preview1: unused,
    });
    instance.exports._initialize();
    return new Kernels(instance.exports);
  }

  constructor(exports) {
    this.exports = exports;
    this.context = this.allocate(CONTEXT_BYTES);
    this.bytes(this.context, CONTEXT_BYTES).fill(0);
  }

  allocate(count) {
    const address = count < 2 ** 32 ? this.exports.malloc(count) >>> 0 : 0;
    if (address === 0) throw new Error(`cannot allocate ${count} bytes`);
    return address;
  }

  free(address) {
    this.exports.free(address);
  }

  // Valid until the next allocation or call, which may grow the memory.
  bytes(address, count) {
    return new Uint8ClampedArray(this.exports.memory.buffer, address, count);
  }

  // Each argument is a number, or a view of bytes: { address, shape, strides }.
  // A refusal throws its message.
  call(name, ...given) {
    const tensors = given.map((each) => (typeof each === "object" ? this.#describe(each) : 0));
    const status = this.exports[name](this.context, ...given.map((each, i) => tensors[i] || each));
    tensors.forEach((tensor) => this.free(tensor));
    if (status === 0) return;
    const message = this.bytes(this.context, CONTEXT_BYTES);
    throw new Error(new TextDecoder().decode(message.subarray(0, message.indexOf(0))));
  }

  // A DLTensor of u8, followed by its shape and its strides.
  #describe({ address, shape, strides }) {
    const tensor = this.allocate(TENSOR_BYTES + 16 * shape.length);
    const numbers = tensor + TENSOR_BYTES;
    const type = UINT | (8 << 8) | (1 << 16);
    const fields = [address, CPU, 0, shape.length, type, numbers, numbers + 8 * shape.length, 0, 0, 0];
    const { buffer } = this.exports.memory;
    new Uint32Array(buffer, tensor).set(fields);
    new BigInt64Array(buffer, numbers).set([...shape, ...strides].map(BigInt));
    return tensor;
  }
}
