// Where figures come from. A saved page holds one model with every part. A served page asks the
// query engine for what a draw wants, and draws again when that has come.
import { find } from "./dom.js";
import { loadModel } from "./model.js";
import { view } from "./view.js";
/** @import {Model, RunFacts} from "./model.js" */
/** @import {Filter} from "./view.js" */

/** @typedef {{model?: Model, error?: string, edition: number}} Answer */
/** One request at a time. @typedef {{query?: string, ticket?: number, isAbandoned?: boolean}} Channel */

const POLL_MS = 1000;
const MAX_ANSWERS = 40;

const embedded = find("#data").textContent ?? "";
export const hasTwoRuns = embedded === "two runs";
export const isServed = hasTwoRuns || embedded === "one run";

export const source = {
  /** @type {RunFacts | undefined} */
  run: undefined,
  isUnreachable: false,
  error: "",
  isWaiting: false, // for something that the last draw wanted
};

/** @type {Model | undefined} */
let saved;
/** By query, the oldest first. @type {Map<string, Answer>} */
const answers = new Map();
/** What each place on the page last showed. @type {Map<string, Model>} */
const shown = new Map();
/** The last draw's queries, in order. @type {Set<string>} */
let wanted = new Set();
/** Sums have one to themselves, so that nothing slow holds them up. @type {Channel[]} */
const channels = [{}, {}];
let edition = 0; // of a live run
let lastTicket = Math.floor(Math.random() * 2 ** 20) * 2 ** 32;
/** @type {(isRefresh: boolean) => void} */
let redraw;

/** In the terms of web/question.c. @type {(parts: string, filter: Filter, more: string[][]) => string} */
function queryOf(parts, { from, to, job, rank, label, node, process = "", task, key }, more) {
  const [, host = node, pid] = /^(.*):(\d+)$/s.exec(process) ?? [];
  const [start, end] = [from, to].map((time) => Number(time) > 0 && Math.round(Number(time) * 1e6));
  const named = {
    run: view.run,
    from: start,
    to: end,
    job,
    rank,
    label,
    node: host,
    pid,
    task: key,
    group: !key && task,
  };
  const pairs = [
    ...parts.split(" ").map((part) => ["part", part]),
    ...Object.entries(named),
    ...more,
  ];
  return `${new URLSearchParams(pairs.filter(([, value]) => value).map((pair) => pair.map(String)))}`;
}

/**
 * A model with these parts. From a server it has only what the filter selects; until it comes, the
 * place keeps the one that it had.
 * @type {(place: string, parts: string, filter?: Filter, more?: string[][]) => Model | undefined}
 */
export function ask(place, parts, filter = {}, more = []) {
  if (!isServed) return saved;
  const query = queryOf(parts, filter, more);
  const answer = answers.get(query);
  wanted.add(query);
  source.isWaiting ||= !answer;
  if (!answer && place === "sums") send(); // so that the server works while the page draws
  source.error ||= answer?.error ?? "";
  if (answer?.model) shown.set(place, answer.model);
  else if (answer) shown.delete(place);
  return shown.get(place);
}

/** Runs a draw, and then fetches what it asked for. @param {() => void} draw */
export function collectQuestions(draw) {
  wanted = new Set();
  Object.assign(source, { isWaiting: false, error: "" });
  draw();
  for (const channel of channels) {
    if (!channel.query || wanted.has(channel.query) || channel.isAbandoned) continue;
    channel.isAbandoned = true;
    fetch(`abandon?ticket=${channel.ticket}`).catch(() => {});
  }
  send();
}

/** Undefined if the server cannot be reached. @param {string} query */
async function request(query) {
  try {
    const response = await fetch(`data?${query}`);
    if (response.status === 400) return { error: (await response.text()).trim() };
    if (response.ok) return { model: await loadModel(await response.blob()) };
  } catch {
    // The poll tries again.
  }
  source.isUnreachable = true;
}

/** @type {(channel: Channel, query: string) => Promise<void>} */
async function fetchAnswer(channel, query) {
  const asked = { edition };
  Object.assign(channel, { query, ticket: ++lastTicket, isAbandoned: false });
  const reply = await request(`${query}&ticket=${channel.ticket}`);
  const isRefresh = answers.has(query);
  if (reply && (reply.model || !channel.isAbandoned)) {
    answers.delete(query);
    answers.set(query, { ...reply, ...asked });
  }
  for (const old of answers.keys())
    if (answers.size > MAX_ANSWERS && !wanted.has(old)) answers.delete(old);
  channel.query = undefined;
  redraw(isRefresh);
  send();
}

/** What was never answered comes before what is only out of date. */
function send() {
  const due = [...wanted].filter((query) => answers.get(query)?.edition !== edition);
  due.sort((a, b) => +answers.has(a) - +answers.has(b));
  channels.forEach((channel, index) => {
    const query = due.find(
      (each) =>
        (index || each.startsWith("part=sums")) && !channels.some((other) => other.query === each),
    );
    if (query && !channel.query && !source.isUnreachable) fetchAnswer(channel, query);
  });
}

/** A new edition begins only once the last has been read, so that a slow run is not read without end. */
async function poll() {
  const isAtRest = !channels.some((channel) => channel.query);
  if (source.isUnreachable || source.run?.state !== "finished") {
    const reply = await request(queryOf("", {}, []));
    const run = reply?.model?.run;
    const hasEnded = run?.state === "finished";
    if (reply) source.isUnreachable = false;
    if (run && (isAtRest || hasEnded || !source.run)) {
      if (source.run && (run.seconds !== source.run.seconds || run.state !== source.run.state))
        edition++;
      source.run = run;
    }
    redraw(true);
    send();
  }
  setTimeout(poll, POLL_MS);
}

/** @param {(isRefresh: boolean) => void} listener */
export async function openSource(listener) {
  redraw = listener;
  if (isServed) return poll();
  const bytes = Uint8Array.from(atob(embedded), (character) => character.charCodeAt(0));
  saved = await loadModel(new Blob([bytes]));
  source.run = saved.run;
  redraw(false);
}
