// Moving between views and collections without losing what was entered in them.

import { addressOf, state, stateAt } from "./state.js";
import { keep, recall } from "./tab-storage.js";

// These name something in one collection, and mean nothing in another.
const OF_A_COLLECTION =
  /^(\w+_id|filter|job|cursor|cluster|from|open|with|colour|name|targets|group_by)$/;

export const belongsToCollection = (key) => OF_A_COLLECTION.test(key);

export const rememberView = () => keep(`view ${state().view}`, addressOf(state()));

/** `given`, carried over to `collection`. */
export function within(collection, given) {
  if (!given.collection || given.collection === collection) return { ...given, collection };
  const kept = Object.entries(given).filter(([key]) => !belongsToCollection(key));
  return { ...Object.fromEntries(kept), collection };
}

/** The address of `view` as it was left, in the present collection and with `values` changed. */
export function linkTo(view, values = {}) {
  const left = stateAt(recall(`view ${view}`) ?? `#${view}`);
  const collection = values.collection ?? state().collection ?? left.collection;
  return addressOf({ ...within(collection, left), open: "", with: "", ...values });
}
