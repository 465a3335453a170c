// What a view that needs a collection shows while there is none.

import { html, row } from "../dom.js";
import { linkTo } from "../navigation.js";
import { actionButton } from "../parts/messages.js";
import { emptyResult } from "../parts/results.js";
import { change } from "../state.js";
import { upload } from "./add.js";

export const welcome = () =>
  emptyResult(
    html("h2", {}, "Start with some graphs"),
    html("p", {}, "This view works on a stored collection, and there is none yet."),
    row(
      html("a", { class: "button primary", href: linkTo("add") }, "Add your own"),
      actionButton("Load an example", loadExample),
    ),
  );

async function loadExample() {
  const load = async (file, collection, options) => {
    const bytes = await (await fetch(`static/${file}`)).blob();
    await upload(new File([bytes], file), collection, options);
    change({ collection }, { replace: true, refresh: ["view"] });
  };
  // A service without RDKit cannot read SMILES.
  await load("drugs.csv", "drugs", { target_column: "family" }).catch(() =>
    load("compounds.json", "compounds"),
  );
}
