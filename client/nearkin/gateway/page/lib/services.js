// What the page knows of each server: its model, its token, and whether it answers.

import { post } from "./gateway.js";
import { redraw } from "./redraw.js";

const CHECK = 5000; // ms between looks at a server that answers
const RETRY = 1000; // and at one that does not
const SLOW = 2000; // a call that takes longer is spoken of
const TROUBLES = ["UNAUTHENTICATED", "UNAVAILABLE", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED"];

/** Whether an error is about the server, and so says nothing of the request. */
export const isTrouble = (error) => TROUBLES.includes(error.status);

class Service {
  about = null; // its description, which is kept through an outage
  trouble = null; // the error, while it gives no answers
  isNew = false; // whether its model has changed since the page opened
  epoch = 0; // goes up whenever the answers so far may be outdated
  checks = 0;
  #token = ""; // in memory alone
  #revision = 0; // of the page's last write
  #slowCalls = 0;
  #watchers = 0;
  #checking = null;
  #checkedAt = 0;
  #timer;

  constructor(name) {
    this.name = name;
  }

  /** "ready", "slow", "locked" or "down". */
  get state() {
    if (this.trouble) return this.trouble.status === "UNAUTHENTICATED" ? "locked" : "down";
    return this.#slowCalls ? "slow" : "ready";
  }

  get hasToken() {
    return Boolean(this.#token);
  }

  /** Tells models apart, even two that are both v1. */
  get model() {
    return this.about && `${this.about.model.version} ${this.about.model.create_time}`;
  }

  /** Keeps the description current, until the function that it returns is called. */
  watch() {
    if (++this.#watchers === 1) this.#check();
    return () => --this.#watchers;
  }

  async read(rpc, request, signal) {
    try {
      const reply = await this.#call(rpc, request, signal);
      if (reply.model_version && reply.model_version !== this.about.model.version) this.#checkAfter(RETRY);
      return reply;
    } catch (error) {
      if (isTrouble(error)) {
        this.trouble = error;
        this.#checkAfter(RETRY);
        redraw();
      }
      throw error;
    }
  }

  async write(rpc, request) {
    const reply = await this.#call(rpc, request);
    this.#revision = reply.revision;
    await this.#check();
    this.#outdate();
    return reply;
  }

  /** Takes a token if the server does, and else throws. A server that shared the old one tries it too. */
  async signIn(token) {
    const about = await post(`${this.name}/describe-${this.name}`, {}, { authorization: `Bearer ${token}` });
    const others = services.filter((other) => other !== this && other.#token === this.#token);
    this.#checking?.abort();
    this.#token = token;
    this.#learn(about);
    this.#outdate();
    for (const other of others) if (other.#token !== token) other.signIn(token).catch(() => {});
  }

  dismiss() {
    this.isNew = false;
    redraw();
  }

  async #call(rpc, request, signal) {
    const headers = {
      ...(this.#token && { authorization: `Bearer ${this.#token}` }),
      ...(this.#revision && { "nearkin-revision": this.#revision }),
    };
    let isSlow = false;
    const count = (step) => {
      isSlow = true;
      this.#slowCalls += step;
      redraw();
    };
    const timer = setTimeout(count, SLOW, 1);
    try {
      return await post(`${this.name}/${rpc}`, request, headers, signal);
    } finally {
      clearTimeout(timer);
      if (isSlow) count(-1);
    }
  }

  async #check() {
    this.#checking?.abort();
    const { signal } = (this.#checking = new AbortController());
    try {
      this.#learn(await this.#call(`describe-${this.name}`, {}, signal));
    } catch (error) {
      if (!signal.aborted) this.trouble = error;
      if (error.reason === "BEHIND") this.#revision = 0; // it may be another store by now
    }
    if (this.#checking.signal !== signal) return;
    this.#checkedAt = performance.now();
    this.#checkAfter(this.state === "down" ? RETRY : CHECK);
    this.checks++;
    redraw();
  }

  /** Plans the next check, this long after the last. A page that nobody sees makes none. */
  #checkAfter(pause) {
    clearTimeout(this.#timer);
    const check = () => this.#watchers && requestAnimationFrame(() => this.#check());
    this.#timer = setTimeout(check, this.#checkedAt + pause - performance.now());
  }

  #learn(about) {
    const { model, trouble } = this;
    Object.assign(this, { about, trouble: null });
    if (model && model !== this.model) this.isNew = true;
    if (trouble || model !== this.model) this.#outdate();
  }

  #outdate() {
    this.epoch++;
    redraw();
  }
}

export const classifier = new Service("classifier");
export const recommender = new Service("recommender");
const services = [classifier, recommender];
