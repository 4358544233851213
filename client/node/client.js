// A client for the scopescore server. docs/wire.md describes what it sends.
import { randomUUID } from "node:crypto";
import { on } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

import { Packer, decodeScores, encodeParameters } from "./data.js";

export { masks, points } from "./data.js";

const { Scoring } = grpc.loadPackageDefinition(
  loadSync("scopescore/v1/scoring.proto", {
    includeDirs: [fileURLToPath(new URL("../../proto", import.meta.url))],
    longs: Number,
    enums: String,
    defaults: true,
    oneofs: true,
  }),
).scopescore.v1;

const LOOPBACK = /^(localhost|\[::1\]|127(\.(25[0-5]|2[0-4]\d|1?\d?\d)){3}):\d+$/;
const BROKEN = ["UNAVAILABLE", "CANCELLED", "UNKNOWN"];
const OPENING_ATTEMPTS = 5;

/** `code` is the gRPC status, `reason` a stable name for programs, and `message` is for people. */
export class ScopescoreError extends Error {
  constructor(code, reason, message) {
    super(message);
    Object.assign(this, { name: new.target.name, code, reason });
  }
}

/** One frame of a live session was refused. The session goes on. */
export class FrameError extends ScopescoreError {}

function translated(error) {
  const code = grpc.status[error.code];
  return new ScopescoreError(code, error.metadata.get("scopescore-reason")[0] ?? code, error.details);
}

export class Client {
  #stub;
  #metadata = new grpc.Metadata();

  /**
   * @param address HOST:PORT, or https://HOST:PORT for TLS with the usual authorities
   * @param options `ca` is the PEM file of the authority to trust, and turns TLS on
   */
  constructor(address, { token = process.env.SCOPESCORE_TOKEN, ca = process.env.SCOPESCORE_CA } = {}) {
    const target = address.replace(/^https:\/\//, "");
    const tls = Boolean(ca) || target !== address;
    const local = LOOPBACK.test(target);
    if (token && !tls && !local) {
      const message = `a token is not sent unencrypted to ${target}; use https:// or set SCOPESCORE_CA`;
      throw new ScopescoreError("INVALID_ARGUMENT", "INSECURE_TOKEN", message);
    }
    // gRPC's own complaint would quote the token.
    if (token && !/^[!-~]+$/.test(token.trim())) {
      throw new ScopescoreError("INVALID_ARGUMENT", "INVALID_TOKEN", "the token is garbled; copy it again");
    }
    if (token) this.#metadata.set("authorization", `Bearer ${token.trim()}`);
    const { createSsl, createInsecure } = grpc.credentials;
    this.#stub = new Scoring(target, tls ? createSsl(ca ? readFileSync(ca) : null) : createInsecure(), {
      // A proxy would carry a loopback call, and its token, off this machine.
      "grpc.enable_http_proxy": local ? 0 : 1,
      "grpc.keepalive_time_ms": 10_000,
      "grpc.initial_reconnect_backoff_ms": 100,
      "grpc.max_reconnect_backoff_ms": 1000,
    });
  }

  /** The server's ListMetricsResponse. */
  listMetrics() {
    return new Promise((resolve, reject) => {
      const answer = (error, listing) => (error ? reject(translated(error)) : resolve(listing));
      this.#stub.listMetrics({}, this.#metadata, answer);
    });
  }

  /** Scores inputs of any size. `truth` is null for metrics that need none. */
  async score(truth, result, metrics = [], parameters = {}) {
    const packer = new Packer();
    const sides = { truth: packer.input(truth), result: packer.input(result) };
    const header = { ...sides, metrics, parameters: encodeParameters(parameters) };
    const stream = new Stream(this.#stub.scoreStream(this.#metadata));
    stream.send({ header }, packer.pieces);
    return stream.finish();
  }

  /** Opens a live session. `truth` is null if it comes with each frame, or not at all. */
  async live(truth, metrics = [], parameters = {}) {
    const packer = new Packer();
    const open = { truth: packer.input(truth), metrics, parameters: encodeParameters(parameters) };
    open.session = randomUUID();
    const connect = (options = {}) => new Stream(this.#stub.live(this.#metadata, options));
    for (let attempt = 1; ; attempt++, await sleep(100)) {
      const stream = connect();
      try {
        stream.send({ open }, packer.pieces);
        return new Session(connect, stream, (await stream.receive()).opened);
      } catch (error) {
        stream.cancel();
        if (!BROKEN.includes(error.reason) || attempt === OPENING_ATTEMPTS) throw error;
      }
    }
  }

  close() {
    this.#stub.close();
  }
}

/** Scores frames as they are recorded, and takes the session up again if the connection breaks. */
class Session {
  #connect;
  #stream;
  #opened;
  #sent = 0;
  #received = 0;
  #queue = Promise.resolve();

  constructor(connect, stream, opened) {
    [this.#connect, this.#stream, this.#opened] = [connect, stream, opened];
  }

  /**
   * Gives `{first, last, frame, total}`, or rejects with a FrameError. There is no need to await one frame
   * before adding the next. Without `number`, a frame has the one that it carries, else the next.
   */
  async add(result, { truth, number } = {}) {
    if (this.#sent - this.#received >= this.#opened.window) {
      const message = "too many frames are waiting; add this one again later";
      throw new ScopescoreError("RESOURCE_EXHAUSTED", "BUFFER_FULL", message);
    }
    const packer = new Packer();
    const frame = { result: packer.input(result), truth: packer.input(truth), number, sequence: this.#sent++ };
    const { error, ...update } = await this.#inTurn(async (stream) => {
      stream.send({ frame }, packer.pieces);
      const { update } = await stream.receive();
      this.#received++;
      return update;
    });
    if (error) throw new FrameError(error.badInput ? "INVALID_ARGUMENT" : "INTERNAL", error.reason, error.message);
    return { ...update, frame: decodeScores(update.frame), total: decodeScores(update.total) };
  }

  /** Ends the session with what a batch call gives for the same frames. */
  async finish() {
    const scores = await this.#inTurn((stream) => stream.finish());
    this.#connect = null;
    return scores;
  }

  /** Abandons the session, unless it is finished. */
  async close() {
    const farewell = this.#connect?.({ deadline: Date.now() + 2000 });
    this.#connect = null;
    this.#stream?.cancel();
    farewell?.send({ abandon: { session: this.#opened.session } });
    // There is no answer. If the message is lost, the lease ends the session.
    await farewell?.receive().catch(() => {});
  }

  #inTurn(step) {
    // After a failure that ends the session, every later step fails with it.
    return (this.#queue = this.#queue.then(() => this.#resuming(step)));
  }

  async #resuming(step) {
    for (let deadline; ; await sleep(100)) {
      if (!this.#connect) throw new ScopescoreError("CANCELLED", "SESSION_ENDED", "this session has ended");
      try {
        if (!this.#stream) {
          this.#stream = this.#connect();
          this.#stream.send({ resume: { session: this.#opened.session, received: this.#received } });
          await this.#stream.receive();
        }
        return await step(this.#stream);
      } catch (error) {
        this.#stream?.cancel();
        this.#stream = null;
        deadline ??= performance.now() + 1000 * this.#opened.leaseSeconds;
        if (!BROKEN.includes(error.reason) || performance.now() > deadline) throw error;
      }
    }
  }
}

/** One bidirectional call. */
class Stream {
  #call;
  #responses;

  constructor(call) {
    this.#call = call;
    this.#responses = on(call, "data", { close: ["end"] });
    // An error that comes when nobody reads any more must not end the process.
    call.on("error", () => {});
  }

  /** Pieces are views of the input, and each is serialized only when there is room to send it. */
  send(head, pieces = []) {
    this.#call.write(head);
    for (const piece of pieces) this.#call.write({ piece });
  }

  async receive() {
    return (await this.#next()) ?? cutOff();
  }

  /** Sends the end, and reads the scores with their pieces. */
  async finish() {
    this.#call.end({ end: {} });
    let scores;
    const pieces = [];
    for (let response; (response = await this.#next()); ) {
      if (response.step === "scores") scores = response.scores;
      if (response.step === "piece") pieces.push(response.piece);
    }
    return decodeScores(scores ?? cutOff(), pieces);
  }

  cancel() {
    this.#call.cancel();
  }

  async #next() {
    try {
      return (await this.#responses.next()).value?.[0];
    } catch (error) {
      throw translated(error);
    }
  }
}

function cutOff() {
  throw new ScopescoreError("INTERNAL", "RESPONSE_INCOMPLETE", "the server's answer was cut off");
}
