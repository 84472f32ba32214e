// Makes a cell's globals from `host`, and returns the function that settles a call or a timer.
(host) => {
  const { stringify, parse: parseNumbers, rawJSON } = JSON;
  // A number would round an id above 2^53, so that becomes a BigInt.
  const exactly = (_, value, { source }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
  const parse = (json) => (/[:,[]-?\d{16}/.test(json) ? parseNumbers(json, exactly) : parseNumbers(json));
  const pending = new Map();
  let lastId = 0;
  let catalog;

  const explain = (error) => `${error}${error.cause === undefined ? "" : ` (cause: ${error.cause})`}`;
  const jsonable = (_, value) => {
    if (value instanceof Error) return explain(value);
    if (value instanceof Promise) return "[a Promise, which needs await]";
    return value instanceof Map || value instanceof Set ? [...value] : value;
  };
  const show = (value) => {
    const plain = jsonable("", value);
    return (typeof plain === "object" ? (stringify(plain, jsonable) ?? "undefined") : String(plain)).toWellFormed();
  };
  // Half of a surrogate pair is not text to anything outside the engine.
  const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
  // A script's own `JSON.stringify` would throw on such an id.
  BigInt.prototype.toJSON = function () {
    return rawJSON(String(this));
  };

  const call = (name, args) =>
    new Promise((resolve, reject) => {
      const id = ++lastId;
      const json = stringify(args ?? {}, wellFormed) ?? "{}";
      host.call(id, name, json, new Error().stack);
      // Keeping `json` makes waiting calls count towards the memory limit.
      pending.set(id, { json, settle: (ok, result) => (ok ? resolve(parse(result)) : reject(result)) });
    });
  const allTools = () => (catalog ??= parse(host.tools()));
  const isListed = (name) => host.isFixed(String(name)) || allTools().some((tool) => tool.name === name);
  // A tool may arrive at any time, so every name is callable, and an unknown one fails when called.
  const tools = new Proxy(
    {},
    {
      get: (plain, name) =>
        typeof name !== "string" || name in plain || name === "then" || name === "toJSON"
          ? plain[name]
          : (args) => call(name, args),
      has: (_, name) => isListed(name),
      ownKeys: () => [...new Set(allTools().map((tool) => tool.name))],
      getOwnPropertyDescriptor: (_, name) =>
        isListed(name) ? { value: tools[name], enumerable: true, configurable: true } : undefined,
    },
  );

  const text = (value) => void host.print(show(value));
  const log = (...values) => text(values.map(show).join(" "));
  const image = (source) => {
    const data = typeof source === "string" ? source : (source?.image_url?.url ?? source?.image_url ?? source?.data);
    if (typeof data !== "string") throw new TypeError("image takes a view_image result, an image block or a data URL");
    host.image(data);
    if (typeof source.note === "string") text(source.note);
  };
  const audio = () => text("[Audio was left out: the model cannot be given any.]");
  const content = (block) => {
    if (Array.isArray(block)) return block.forEach(content);
    if (block?.type === "image") return image(block);
    if (block?.type === "audio") return audio();
    return text(block?.text ?? block?.resource?.text ?? block);
  };

  async function* as_settled(promises) {
    const done = [];
    let wake;
    const all = Array.from(promises, async (promise, index) => {
      const [result] = await Promise.allSettled([promise]);
      done.push({ index, ...result });
      wake?.();
    });
    for (let next = 0; next < all.length; next++) {
      if (next === done.length) await new Promise((resolve) => (wake = resolve));
      yield done[next];
    }
  }

  Object.defineProperty(globalThis, "ALL_TOOLS", { get: allTools, configurable: true });
  Object.assign(globalThis, {
    tools,
    text,
    notify: text,
    console: { log, info: log, warn: log, error: log, debug: log },
    image,
    generatedImage: image,
    audio,
    content,
    store: (key, value) => void host.store(show(key), stringify(value, wellFormed) ?? ""),
    load: (key) => {
      const json = host.load(show(key));
      return json ? parse(json) : undefined;
    },
    yield_control: () => void host.yieldControl(),
    exit: () => host.exit(),
    setTimeout: (callback, delay, ...args) => {
      if (typeof callback !== "function") throw new TypeError("setTimeout takes a function");
      const id = ++lastId;
      host.setTimer(id, Number(delay) || 0);
      pending.set(id, { isTimer: true, settle: () => callback(...args) });
      return id;
    },
    clearTimeout: (id) => {
      if (pending.get(id)?.isTimer && pending.delete(id)) host.clearTimer(id);
    },
    as_settled,
    stream_settled: async (promises, callback) => {
      for await (const result of as_settled(promises)) await callback(result);
    },
  });

  return (id, ok, result) => {
    const waiter = pending.get(id);
    pending.delete(id);
    catalog = undefined;
    waiter?.settle(ok, result);
  };
};
