import { expect, it } from "vitest";
import { MINUTE } from "../support/harness.ts";
import { saying, withListeners } from "../support/readers.ts";

it("mentions both the phone and the description of one edit to a reader of routine changes", async () => {
  const { h, heard } = await withListeners({ ann: {} });
  const edit = () => h.account.editLocation(h.location, { phone: "2075550199", description: "Now with pies." });
  const { ann } = await heard(edit, 3 * MINUTE);
  expect(ann.join()).toEqual(saying("2075550199", "description"));
  expect(ann.filter((message) => message.includes("2075550199"))).toHaveLength(1);
});

it.each(["phone", "description"])("finds no news in a %s that goes from null to empty", async (field) => {
  const { h, heard } = await withListeners({ ann: {} });
  const set = (value) => heard(() => h.account.editLocation(h.location, { [field]: value }), 3 * MINUTE);
  expect([await set(null), await set("")]).toEqual([{ ann: [saying(field)] }, {}]);
});
