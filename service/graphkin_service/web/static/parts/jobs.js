// Work that the service does in the background. The state holds the `job`, so a reload finds it.

import { call, get, listAll, pathOf, ServiceError } from "../api.js";
import { html } from "../dom.js";
import { addressOf, change, state } from "../state.js";
import { Mistake } from "../words/errors.js";
import { form } from "./form.js";
import { actionButton, errorBox } from "./messages.js";
import { panel, pause } from "./panel.js";
import { emptyResult } from "./results.js";

const FIRST_POLL_MILLISECONDS = 100;
const SLOWEST_POLL_MILLISECONDS = 1000;
// Each kind of job is shown by the view of its name.
const DOING = {
  fit: "Fitting a model",
  duplicates: "Finding duplicates",
  clusters: "Clustering",
  diverse: "Picking a varied set",
  outliers: "Finding unusual graphs",
};

export const unfinishedJobs = (signal) => listAll("jobs", { unfinished: true }, signal);

const isUnfinished = ({ status }) => status === "queued" || status === "running";

/**
 * A form of `fields` whose button calls `start(state)`, which returns a job, or nothing if the
 * user thinks again. Below it is the job's progress, and then `finished(job, signal)`. Before any
 * job there is the text `idle`, and while there is no result, what `otherwise()` gives.
 */
export function jobView({ fields, start, finished, idle, otherwise }) {
  async function action(now, element) {
    if (submit.ariaDisabled) return;
    const job = await start(now);
    if (job && element.isConnected) change({ job: job.id }, { replace: true });
  }
  const starter = form({ action }, fields);
  const submit = starter.querySelector("button.primary");

  async function fill({ job: id, view, collection }, signal, show) {
    submit.ariaDisabled = "true"; // `disabled` would take the keyboard's focus away
    try {
      if (id) return await outcome(await untilFinished(id, signal, show), signal);
      const running = (await unfinishedJobs(signal)).findLast(
        ({ kind, subject }) => kind === view && subject.collection === collection,
      );
      if (running) change({ job: running.id }, { replace: true });
      return [emptyResult(idle), otherwise?.()];
    } finally {
      if (!signal.aborted) submit.ariaDisabled = null;
    }
  }
  function outcome(job, signal) {
    if (job.status === "succeeded") return finished(job, signal);
    const news = job.error
      ? errorBox(new ServiceError(job.error))
      : emptyResult("It was cancelled.");
    return [news, otherwise?.()];
  }
  return [starter, panel(["job"], fill, { class: "result", reveals: true })];
}

/** Returns the job once it has ended, and gives `show` its progress meanwhile. */
export async function untilFinished(id, signal, show) {
  const path = pathOf("jobs", id);
  const words = html("span");
  const progress = html("progress", { "aria-label": "Progress" });
  const cancel = actionButton("Cancel", () => call("DELETE", path));
  const box = html("div", { class: "card job" }, words, progress, cancel);
  for (
    let wait = FIRST_POLL_MILLISECONDS;
    ;
    wait = Math.min(1.3 * wait, SLOWEST_POLL_MILLISECONDS)
  ) {
    const job = await get(path, {}, signal).catch((error) => {
      if (error.code !== "not_found") throw error;
      throw new Mistake("The service no longer has this result. Start it again.");
    });
    if (!isUnfinished(job)) return job;
    const percent = `${Math.round(100 * job.progress)}%`;
    words.textContent =
      job.status === "queued" ? "Waiting its turn" : `${DOING[job.kind]}: ${percent}`;
    if (job.progress) progress.value = job.progress;
    if (!box.isConnected) show(box);
    await pause(wait);
  }
}

/** Links to the unfinished jobs that the view does not show, whoever started them. */
export function jobTray() {
  const link = ({ id, kind, subject: { collection, model }, ...job }) => {
    const href = addressOf({ view: kind, collection, job: id });
    const status = isUnfinished(job) ? "under way" : job.status.replace("succeeded", "done");
    return html("a", { href }, `${DOING[kind]} (${model ?? collection}): ${status}`);
  };
  async function watch(signal, show) {
    let jobs = (await unfinishedJobs(signal)).filter(
      ({ id, kind, subject }) => kind in DOING && subject.collection && id !== state().job,
    );
    while (jobs.some(isUnfinished)) {
      const count = jobs.filter(isUnfinished).length;
      show(jobs.map(link));
      while (jobs.filter(isUnfinished).length === count) {
        await pause(SLOWEST_POLL_MILLISECONDS);
        jobs = await Promise.all(jobs.map(({ id }) => get(pathOf("jobs", id), {}, signal)));
      }
    }
    return jobs.map(link);
  }
  // The view below reports an outage, so this need not.
  const fill = (_, signal, show) => watch(signal, show).catch(() => []);
  return panel(["view", "job"], fill, { class: "job-tray" });
}
